"""Learning: the learner loop, and one folder per algorithm."""
