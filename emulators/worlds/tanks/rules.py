"""The numbers of the tanks game. Angles are in radians, and grow clockwise in its picture."""

import math

import numpy as np

TEAM = 4  # agents on each side: blue's, and then red's
MAX_AGENTS = 2 * TEAM

TICK = 0.024
DECISION_TICKS = 4
DECISION = TICK * DECISION_TICKS
MAX_DECISIONS = round(120 / DECISION)

SMALLEST_ARENA, LARGEST_ARENA = 800, 1600
RADII = (20.0, 28.0)
TOP_SPEED = 120.0
ACCELERATION = 400.0
HULL_TURN = 2.0  # a second
TURRET_TURN = 3.0

BULLET_SPEED = 600.0
RELOAD_TICKS = 32
DAMAGE = 0.25  # of full health
MAGAZINE = math.ceil(LARGEST_ARENA * math.sqrt(2) / BULLET_SPEED / (RELOAD_TICKS * TICK))
SEEN_BULLETS = 8
LENGTH_UNIT = 400.0  # in observations

SHOOT, MOVE, TURN, AIM = range(4)

# Rewards
FOR_A_HIT, FOR_BEING_HIT = 1.0, -0.5
FOR_A_KILL, FOR_DYING = 1.0, -1.0
FOR_THE_OUTCOME = 2.0  # won or lost
FOR_BAD_AIM = -0.1  # each decision, with the turret's back to the nearest enemy
SHAPING_ENDS = 0.5  # of the training

TANK = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "vx", "vy", "speed", "heading", "turret")),
        *((name, "f8") for name in ("health", "radius", "reward")),
        *((name, "i8") for name in ("reloading", "shots", "hits", "kills")),
    ]
)
BULLET = np.dtype([*((name, "f8") for name in ("x", "y", "vx", "vy")), ("is_flying", "i8")])
BATTLE = np.dtype([("arena", "f8"), ("shaping", "f8"), ("decisions", "i8"), ("winner", "i8")])
NOBODY = -1  # has won
