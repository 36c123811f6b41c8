"""Tools for working on rollcast. Each module is a command."""
