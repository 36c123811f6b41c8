"""The launcher: starts the role commands on one machine, and supervises them."""
