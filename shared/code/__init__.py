"""Users' code: importing it, and telling when it has changed."""
