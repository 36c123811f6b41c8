"""Defaults that depend on other settings, or on the task."""
