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
    """Its observations also say which instance made them, and at which of its steps.

    The two numbers are scaled far below the least that rollcast scales up. Each instance also
    keeps its count in a file in `folder`, which is the truth that replay is checked against.
    """

    SCALE = 2.0**-200

    def __init__(self, folder: str, env: str = "Pendulum-v1") -> None:
        super().__init__(gymnasium.make(env))
        size = gymnasium.spaces.flatdim(self.env.observation_space) + 2
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float64)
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


class Catch(gymnasium.Env[np.ndarray, int]):
    """A paddle must be under a falling, bouncing ball (after Mnih and others, arXiv 1406.6247).

    The screen has an Atari frame's size, and no single frame shows which way the ball moves.
    A game lasts 11 steps, and pays 1 or −1.
    """

    CELLS, CELL_PIXELS = 12, 7
    LAST = CELLS - 1
    observation_space = gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
    action_space = gymnasium.spaces.Discrete(3)  # left, stay and right

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        self._row, self._paddle = 0, self.CELLS // 2
        self._column = int(self.np_random.integers(self.CELLS))
        self._drift = int(self.np_random.integers(-1, 2))
        return self._screen(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._paddle = min(max(self._paddle + int(action) - 1, 1), self.LAST - 1)
        if not 0 <= self._column + self._drift <= self.LAST:
            self._drift = -self._drift
        self._row, self._column = self._row + 1, self._column + self._drift
        has_landed, is_above = self._row == self.LAST, abs(self._column - self._paddle) <= 1
        return self._screen(), has_landed * (1.0 if is_above else -1.0), has_landed, False, {}

    def _screen(self) -> np.ndarray:
        cells = np.zeros((self.CELLS, self.CELLS), np.uint8)
        cells[-1, self._paddle - 1 : self._paddle + 2] = cells[self._row, self._column] = 255
        return cells.repeat(self.CELL_PIXELS, axis=0).repeat(self.CELL_PIXELS, axis=1)


gymnasium.register(
    "StackedCatch-v0",
    lambda render_mode=None: gymnasium.wrappers.FrameStackObservation(Catch(), 4),
)


class SeventyDoors(gymnasium.Env[int, int]):
    """One of 70 doors is named, and pays 1. Of the others, 55 are locked. A game has 100 steps.

    It is the task by which Stable-Baselines3's MaskablePPO is tested.
    """

    observation_space = action_space = gymnasium.spaces.Discrete(70)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        return self._next_door(), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if action not in self._unlocked:
            raise ValueError(f"The door {action} is locked.")
        reward = float(action == self._unlocked[0])
        self._steps += 1
        return self._next_door(), reward, False, self._steps == 100, {}

    def action_masks(self) -> np.ndarray:
        return np.isin(np.arange(70), self._unlocked)

    def _next_door(self) -> int:
        self._unlocked = self.np_random.permutation(70)[:15]
        return int(self._unlocked[0])
