"""How a batch holds observations for a policy with memory: as windows of consecutive steps.

Each array then starts with the axes [window, step], and the two arrays named here are added.
"""

# The action that led to each step, as a network has it. That of a window's first is not used.
PREVIOUS_ACTION = "previous_action"
# The batch's own steps: [window, sample], within each window; or [sample], across them all.
POSITION = "position"

SEQUENCE_STEPS = 8  # that are trained on in one window, after its burn-in
