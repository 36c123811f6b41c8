"""One seeker and two hiders, among hills and walls of blocks."""
