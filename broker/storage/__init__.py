"""What only the broker writes: the log, the tables, and repairs to a run directory."""
