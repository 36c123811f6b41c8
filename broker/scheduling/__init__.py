"""What happens when: evaluations, stages, self-play, leases and checkpoints."""
