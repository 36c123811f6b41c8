"""A device that adb takes for Android, with the hill-climbing game on it."""
