"""The config: its schema, the files that it comes from, and how layers of it combine."""
