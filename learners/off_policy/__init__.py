"""What SAC and TD3 have in common: twin critics, their loop, and a softly published policy."""
