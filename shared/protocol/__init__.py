"""The messages between roles, and their encoding."""
