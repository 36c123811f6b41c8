"""Runs the roles on a Ray cluster."""
