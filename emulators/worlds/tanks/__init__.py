"""Two teams of tanks in a square arena."""
