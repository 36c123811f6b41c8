"""A game as its profile describes it: observations, rewards and endings."""
