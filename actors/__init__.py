"""Collecting: the episode loop, the policies that drive it, and where its steps go."""
