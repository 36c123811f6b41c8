"""Rules to measure a policy against, to play against, to fall back on, or to record from."""

import math
from collections.abc import Mapping

import numpy as np

from rollcast.emulators.worlds.controllers import (
    PendulumSwingUp,
    PointMassPD,
    pendulum_distance,
    pendulum_is_upright,
    point_mass_distance,
)
from rollcast.emulators.worlds.tanks.bots import EasyTank, HardTank, MediumTank, StaticTank
from rollcast.shared.records import Array

__all__ = [
    "EasyTank",
    "HardTank",
    "HillClimb",
    "MediumTank",
    "PendulumSwingUp",
    "PointMassPD",
    "StaticTank",
    "pendulum_distance",
    "pendulum_is_upright",
    "point_mass_distance",
]

_NOTHING, _GAS, _BRAKE = range(3)
_FUEL, _IDLE, _IDLE_UNIT = 0, 5, 10  # in the profiles' `observation.signals`

_PIXEL = (800 / 84, 310 / 84)  # the width and height of one, on the screen
_CAR_COLUMNS = 50  # the car keeps to the left of the play field
_TYRE, _SKY = 50, 165  # a tyre is darker than the one, and the sky is lighter than the other
_LEVEL = 0.2  # radians
_LEAD_STEPS = 4  # how far ahead a spin is allowed for
_STEEP = 0.3  # radians
_LOW_FUEL = 0.15
_STUCK_SECONDS = 2.0
_ROLL_BACK_STEPS, _RUN_UP_STEPS = 25, 70


class HillClimb:
    """For the `hcr2` and `hillclimb` profiles. It reads tilt, slope and flight from the pixels.

    It holds the gas, levels the car in the air, and rolls back for a run-up when it is stuck.
    """

    def reset(self) -> None:
        self._tilt = 0.0
        self._escape = 0  # steps left of rolling back and running up

    def act(self, observation: Mapping[str, Array]) -> int:
        screen, signals = observation["screen"], observation["signals"]
        rows, columns = np.nonzero(screen[:, :_CAR_COLUMNS] < _TYRE)
        if len(rows) < 2:
            return _GAS
        spin = self._turn_to(_axis_of(rows, columns))
        ground = _ground_of(screen)
        self._escape = max(0, self._escape - 1)

        if (ground[columns] - rows).min() > 1:  # there is sky under every bit of tyre
            coming = self._tilt + _LEAD_STEPS * spin
            return _BRAKE if coming > _LEVEL else _GAS if coming < -_LEVEL else _NOTHING
        if signals[_FUEL] < _LOW_FUEL:
            return _GAS
        if not self._escape and signals[_IDLE] * _IDLE_UNIT > _STUCK_SECONDS:
            self._escape = _ROLL_BACK_STEPS + _RUN_UP_STEPS
        if self._escape > _RUN_UP_STEPS:
            return _BRAKE
        behind, ahead = max(0, columns.min() - 1), columns.max() + 1
        slope = math.atan2(
            (ground[behind] - ground[ahead]) * _PIXEL[1], (ahead - behind) * _PIXEL[0]
        )
        is_rearing = self._tilt - slope > 2 * _LEVEL
        return _NOTHING if is_rearing and slope < _STEEP else _GAS

    def _turn_to(self, axis: float) -> float:
        """Two wheels look the same half a turn on, so take the nearer reading."""
        spin = (axis - self._tilt + math.pi / 2) % math.pi - math.pi / 2
        self._tilt = (self._tilt + spin + math.pi) % math.tau - math.pi
        return spin


def _axis_of(rows: Array, columns: Array) -> float:
    """The angle of the line through the wheels."""
    (xx, xy), (_, yy) = np.cov(columns * _PIXEL[0], -rows * _PIXEL[1])
    return math.atan2(2 * xy, xx - yy) / 2


def _ground_of(screen: Array) -> Array:
    """For each column, the row below its lowest sky."""
    below: Array = len(screen) - (screen[::-1] > _SKY).argmax(axis=0)
    return below
