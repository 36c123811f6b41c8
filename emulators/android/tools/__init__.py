"""What the `rollcast android` commands do: check, set up and calibrate."""
