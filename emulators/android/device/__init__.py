"""Frames from a device and touches to it. Nothing here knows a game."""
