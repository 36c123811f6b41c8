"""`rollcast/PointMass-v0`: bring a mass on a line to rest at the origin."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from PIL import Image, ImageDraw

from rollcast.shared.data.rows import SUCCESS
from rollcast.shared.records import Array

MAX_ACCELERATION = 5.0
GOAL_RADIUS = 0.1
START_RADIUS = 2.0

_HOLD = 0.01 * np.arange(1, 11)  # the ticks for which an action is held, in seconds
_PIXELS, _SHOWN = 400, 3.0  # a picture's side, and how far it shows from the origin


def advance(states: Array, actions: Array) -> tuple[Array, Array, Array]:
    """For rows of (x, v): the next states, the rewards, and whether each is at the goal."""
    a = np.clip(actions, -MAX_ACCELERATION, MAX_ACCELERATION).reshape(-1, 1)
    x = states[:, :1] + states[:, 1:] * _HOLD + a * _HOLD**2 / 2
    v = states[:, 1:] + a * _HOLD
    distances = np.hypot(x, v)
    rewards = -distances.mean(axis=1) - 0.01 * a[:, 0] ** 2
    return np.column_stack([x[:, -1], v[:, -1]]), rewards, distances[:, -1] < GOAL_RADIUS


def draw(state: Array) -> Array:
    """The phase plane: position to the right, and velocity up."""
    picture = Image.new("RGB", (_PIXELS, _PIXELS), (250, 250, 250))
    pen, middle, scale = ImageDraw.Draw(picture), _PIXELS / 2, _PIXELS / 2 / _SHOWN
    pen.line([(0, middle), (_PIXELS, middle)], (200, 200, 200), 2)
    pen.line([(middle, 0), (middle, _PIXELS)], (200, 200, 200), 2)
    pen.circle((middle, middle), scale * GOAL_RADIUS, (60, 170, 90))
    x, v = np.clip(state, -2 * _SHOWN, 2 * _SHOWN)
    pen.circle((middle + scale * x, middle - scale * v), 5, (40, 100, 220))
    return np.asarray(picture)


def spaces_of_one() -> tuple[spaces.Box, spaces.Box]:
    return spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(-MAX_ACCELERATION, MAX_ACCELERATION, (1,))


def _starts(random: np.random.Generator, count: int) -> Array:
    return random.uniform(-START_RADIUS, START_RADIUS, (count, 2))


class PointMass(gymnasium.Env[Array, Array]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, render_mode: str | None = None) -> None:
        self.observation_space, self.action_space = spaces_of_one()
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._states = _starts(self.np_random, 1)
        return self._states[0].astype(np.float32), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._states, [reward], [is_there] = advance(self._states, action)
        seen = self._states[0].astype(np.float32)
        return seen, float(reward), bool(is_there), False, {SUCCESS: bool(is_there)}

    def render(self) -> Any:
        return draw(self._states[0]) if self.render_mode else None


class PointMasses(VectorEnv[Array, Array, Array]):
    """Many at once. Each starts again in the step after its last."""

    metadata = PointMass.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self, num_envs: int, max_episode_steps: int, render_mode: str | None = None
    ) -> None:
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space, self.single_action_space = spaces_of_one()
        self.observation_space, self.action_space = (
            batch_space(s, num_envs) for s in spaces_of_one()
        )
        self._max_steps = max_episode_steps

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._states = _starts(self.np_random, self.num_envs)
        self._steps, self._ended = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)
        return self._states.astype(np.float32), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self._states, rewards, is_there = advance(self._states, actions)
        self._steps += 1
        if (new := self._ended).any():
            self._states[new] = _starts(self.np_random, int(new.sum()))
            self._steps[new], rewards[new], is_there[new] = 0, 0, False
        is_late = self._steps >= self._max_steps
        self._ended = is_there | is_late
        return self._states.astype(np.float32), rewards, is_there, is_late, {SUCCESS: is_there}

    def render(self) -> Any:
        return tuple(map(draw, self._states)) if self.render_mode else None
