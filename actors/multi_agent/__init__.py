"""Games with several sides: who plays each, and how it went."""
