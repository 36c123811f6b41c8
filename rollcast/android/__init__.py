"""What the `rollcast android` commands do."""
