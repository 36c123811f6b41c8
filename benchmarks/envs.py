"""Environments that the benchmarks need."""

import os
import secrets
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np


class Slow(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Pendulum, with the wait of a remote environment in each step."""

    def __init__(self, seconds: float = 0.05) -> None:
        super().__init__(gymnasium.make("Pendulum-v1"))
        self._seconds = seconds

    def step(self, action: Any) -> Any:
        time.sleep(self._seconds)
        return super().step(action)


class Numbered(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Pendulum, whose observations say which instance made them, and at which of its steps.

    The two numbers are scaled far below anything that a network could notice. Each instance also
    keeps its count in a file in `folder`, which is the truth that replay is checked against.
    """

    SCALE = 2.0**-60

    def __init__(self, folder: str) -> None:
        super().__init__(gymnasium.make("Pendulum-v1"))
        self.observation_space = gymnasium.spaces.Box(-8, 8, (5,), np.float64)
        self._instance = secrets.randbits(40)
        self._file = os.open(Path(folder, str(self._instance)), os.O_WRONLY | os.O_CREAT)
        self._count = 0

    def step(self, action: Any) -> Any:
        self._count += 1
        os.pwrite(self._file, b"%12d" % self._count, 0)
        return super().step(action)

    def observation(self, observation: Any) -> Any:
        return np.append(observation, np.array([self._instance, self._count]) * self.SCALE)


def pendulum_in_other_units() -> gymnasium.Env:
    """Observations × 1,000 + 5,000, and rewards × 10,000."""
    env = gymnasium.make("Pendulum-v1")
    space = gymnasium.spaces.Box(-3_000, 13_000, (3,))
    env = gymnasium.wrappers.TransformObservation(env, lambda seen: 1_000 * seen + 5_000, space)
    return gymnasium.wrappers.TransformReward(env, lambda reward: 10_000 * reward)
