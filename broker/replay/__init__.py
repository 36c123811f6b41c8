"""Replay: the buffer, ways of sampling it, and the plan that feeds learners from it."""
