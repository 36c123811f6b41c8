"""How messages travel: ZeroMQ sockets, addresses, keys and reconnection."""
