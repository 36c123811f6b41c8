"""A person at a device: watching it, taking over, and recording demonstrations."""
