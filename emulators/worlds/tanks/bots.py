"""Four levels of one rule: close in on the nearest enemy, circle it, and shoot where it will be."""

import math
from typing import ClassVar

import numpy as np

from rollcast.emulators.worlds.bot import Bot
from rollcast.emulators.worlds.tanks import layout, rules
from rollcast.shared.data.spaces import name_of
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

Range = tuple[float, float]

_TANK, _ENEMIES, _MASK = (name_of((key,)) for key in ("tank", "enemies", "enemies_mask"))
_CIRCLING_DISTANCE = 300.0
_NEAR_A_WALL = 0.85  # of the way from the centre


class TankBot(Bot):
    """Each tank draws its skills from the ranges when its game begins."""

    speed: ClassVar[Range]  # as a share of the top speed
    aim_error: ClassVar[Range]  # the most, in radians; each decision has an error of its own
    fire_chance: ClassVar[Range]  # for each decision

    def __init__(self, spec: PolicySpec, random: np.random.Generator) -> None:
        enemies = spec.leaves.get(_ENEMIES)
        if not enemies or enemies.shape != (rules.TEAM, layout.OTHER_SIZE):
            raise UserError(f"{type(self).__name__} plays only the environment tanks.")
        self._random = random
        self._skills: dict[int, Array] = {}

    def reset(self, slots: Array) -> None:
        low, high = zip(self.speed, self.aim_error, self.fire_chance, (-1, 1), strict=True)
        drawn = self._random.uniform(low, high, (len(slots), len(low)))
        self._skills.update(zip(slots.tolist(), drawn, strict=True))

    def act(self, slots: Array, observations: Array) -> Array:
        """Vectors are complex numbers, in the hull's frame."""
        speed, error, chance, way = np.array([self._skills[slot] for slot in slots.tolist()]).T
        tank, enemies = observations[_TANK], observations[_ENEMIES]
        distances = np.where(observations[_MASK], enemies[..., layout.DISTANCE], np.inf)
        enemy = enemies[np.arange(len(slots)), distances.argmin(axis=1)]
        offset = rules.LENGTH_UNIT * _vector(enemy, layout.X, layout.Y)

        is_near = np.abs(offset) < _CIRCLING_DISTANCE
        course = offset * np.where(is_near, 1j * np.sign(way), 1)
        place = _vector(tank, layout.X, layout.Y)
        inwards = -place / _vector(tank, layout.HEADING_COS, layout.HEADING_SIN)
        is_cornered = np.maximum(abs(place.real), abs(place.imag)) > _NEAR_A_WALL
        course = np.where(is_cornered, inwards, course)
        hull_step = rules.HULL_TURN * rules.DECISION
        turn = (np.angle(course) / hull_step).clip(-1, 1)

        flight = np.abs(offset) / rules.BULLET_SPEED
        target = offset + flight * rules.TOP_SPEED * _vector(enemy, layout.VX, layout.VY)
        miss = error * self._random.uniform(-1, 1, len(slots))
        bearing = np.angle(target / _vector(tank, layout.TURRET_COS, layout.TURRET_SIN))
        swing = (bearing + miss - turn * hull_step + math.pi) % (2 * math.pi) - math.pi
        aim = (swing / (rules.TURRET_TURN * rules.DECISION)).clip(-1, 1)
        shoot = np.where(self._random.random(len(slots)) < chance, 1, -1)
        return np.stack([shoot, speed, turn, aim], axis=1).astype(np.float32)


class StaticTank(TankBot):
    speed, aim_error, fire_chance = (0.1, 0.1), (0.3, 0.3), (0.02, 0.02)


class EasyTank(TankBot):
    speed, aim_error, fire_chance = (0.1, 0.3), (0.3, 0.5), (0.05, 0.2)


class MediumTank(TankBot):
    speed, aim_error, fire_chance = (0.3, 0.8), (0.1, 0.3), (0.2, 0.6)


class HardTank(TankBot):
    speed, aim_error, fire_chance = (0.8, 1.0), (0.0, 0.1), (0.6, 1.0)


def _vector(rows: Array, x: int, y: int) -> Array:
    vector: Array = rows[:, x] + 1j * rows[:, y]
    return vector
