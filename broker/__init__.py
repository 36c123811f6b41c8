"""The broker: membership, replay, the rate limiter, weights and the run directory."""
