"""The numbers of hide-and-seek. Lengths are in blocks.

y is up. Seen from above, x runs to the right and z down, so a growing yaw turns to the right.
"""

import math

import numpy as np

SIZE = 32
SEEKER, NUM_AGENTS = 0, 3  # the other two hide

FRAME = 1 / 60
STEP_FRAMES = 5
STEP = FRAME * STEP_FRAMES
COUNTDOWN_STEPS, STEPS = 36, 240

SEEKER_SPEED, HIDER_SPEED = 6.5, 4.3
GRAVITY, JUMP_SPEED = 32.0, 8.4
HALF_WIDTH, HEIGHT, EYE = 0.3, 1.6, 1.4
TURN_SPEED = 4.0  # radians a second
MAX_PITCH = math.radians(30)

RAYS = 64
FIELD_OF_VIEW = math.radians(108)
SIGHT = 32.0
NOTHING, TERRAIN, HIDER_SEEN, SEEKER_SEEN = range(4)  # what a ray has met

CATCH_DISTANCE = 2.0
CATCH_FRAMES = 30

FORWARD, STRAFE, TURN, LOOK, JUMP = range(5)  # two more are kept for placing and removing blocks
ACTIONS = 7

# Where each part of an observation starts.
OWN, VISION = 0, 7
OTHERS = VISION + 2 * RAYS
OTHER_SIZE, OTHER_SLOTS = 6, 3
GAME = OTHERS + OTHER_SLOTS * OTHER_SIZE
OBSERVATION_SIZE = GAME + 8

BODY = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "z", "yaw", "pitch", "speed", "rising", "reward")),
        *((name, "i8") for name in ("is_on_ground", "is_caught", "held_frames")),
    ]
)
