"""What a run survives: kills, power cuts, a partition, days of work, and garbled input."""
