"""Measurements of speed and learning. Each module is a command; docs/benchmarks.md has results."""
