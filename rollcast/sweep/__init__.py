"""`rollcast sweep`: a run for each setting and seed, and a ranking of the settings."""
