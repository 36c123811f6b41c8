"""What an actor acts with: networks, scripts and exploration."""
