"""Playing episodes on one device, and recovering when it fails."""
