"""The run directory, and each of the formats in it."""
