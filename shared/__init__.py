"""What the roles must agree on: wire, stored formats, config, spaces, networks, metrics."""
