"""The view of a shielded run: its critic as a surface, with agents moving on it."""
