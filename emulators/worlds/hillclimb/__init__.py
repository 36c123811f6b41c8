"""A hill-climbing game, for the virtual device and as a Gymnasium environment."""
