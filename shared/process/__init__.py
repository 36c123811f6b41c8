"""How a role's process starts, reports its health and stops."""
