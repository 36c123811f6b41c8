"""Logs, metrics and timings, as a role produces them."""
