"""Classical controllers that are known to reach a goal, and the measures of those goals."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from rollcast.emulators.worlds.bot import Bot
from rollcast.shared.data.spaces import Leaf, name_of
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

_GRAVITY = 15.0  # Pendulum's angular acceleration is 15 sin θ + 3 u, with θ = 0 upright
_PUMP = 1.0  # torque for each unit of missing energy
_CATCH = math.cos(0.5)  # within this angle of the top, the pendulum is balanced
_BALANCE = 12.0, 4.0  # torque for each unit of angle, and of speed
_UPRIGHT, _TOLERANCE = (1, 0, 0), (0.05, 0.05, 0.3)


class Controller(Bot):
    """One force, as a function of the state."""

    environment: ClassVar[str]
    state_size: ClassVar[int]

    def __init__(self, spec: PolicySpec, random: np.random.Generator) -> None:
        seen, self._space = spec.observation, spec.action
        is_state = isinstance(seen, Leaf) and seen.shape == (self.state_size,)
        if not (is_state and self._space.kind == "Box" and self._space.shape == (1,)):
            raise UserError(f"{type(self).__name__} controls only the likes of {self.environment}.")

    @abstractmethod
    def force(self, *state: Array) -> Array: ...

    def act(self, slots: Array, observations: Array) -> Array:
        force = self.force(*observations[name_of(())].T)[:, None]
        return force.clip(self._space.low, self._space.high).astype(self._space.dtype)

    def reset(self, slots: Array) -> None:
        pass


class PointMassPD(Controller):
    """Proportional and derivative control, with both gains 1."""

    environment, state_size = "rollcast/PointMass-v0", 2

    def force(self, *state: Array) -> Array:
        x, v = state
        force: Array = -x - v
        return force


class PendulumSwingUp(Controller):
    """Pumps in the energy that the top calls for (Åström and Furuta, 2000), and balances there."""

    environment, state_size = "Pendulum-v1", 3

    def force(self, *state: Array) -> Array:
        cos, sin, speed = state
        missing = _GRAVITY * (1 - cos) - speed**2 / 2
        swing = _PUMP * missing * np.where(speed < 0, -1, 1)
        balance = -_BALANCE[0] * np.arctan2(sin, cos) - _BALANCE[1] * speed
        return np.where(cos > _CATCH, balance, swing)


def point_mass_distance(observation: Array) -> float:
    return math.hypot(*np.asarray(observation).tolist())


def pendulum_distance(observation: Array) -> float:
    return math.dist(observation, _UPRIGHT)


def pendulum_is_upright(observation: Array) -> bool:
    return bool((abs(observation - _UPRIGHT) <= _TOLERANCE).all())
