"""What a policy returns: a distribution over a batch of actions."""
