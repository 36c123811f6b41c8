"""Where steps come from: adapters that put environments behind one interface, the pool."""
