"""A user's own algorithm: loading its class, describing it, and explaining its mistakes."""
