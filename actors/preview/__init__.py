"""Pictures of an actor's environments, for the dashboard."""
