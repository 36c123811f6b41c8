"""Runs as text, tables and plots."""
