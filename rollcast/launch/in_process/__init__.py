"""The placement with no socket and no child: the roles take turns on the caller's thread."""
