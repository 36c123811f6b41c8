"""rollcast's own games."""
