"""`rollcast view`: a run's policy at play, in a browser."""
