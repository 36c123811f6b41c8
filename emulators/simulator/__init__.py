"""Environments in a child process, which is replaced when it fails."""
