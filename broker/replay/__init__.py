"""Replay: the buffer, its samplers, and the scaling of what it holds."""
