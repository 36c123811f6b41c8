"""Golf on a line: each stroke is a choice of club, and how hard to swing it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rollcast.shared.records import Array

_CARRIES = ((0, 25), (25, 110), (110, 220))  # in metres: of the putter, the iron and the driver
_ERROR = 0.03  # of a stroke's length, as a standard deviation
_CUP = 2.0  # metres from the pin, within which the ball drops


class Golf(gymnasium.Env[Array, dict[str, Any]]):
    """It shows the distance to the pin. Each stroke costs 1, and only the first may be a drive."""

    def __init__(self) -> None:
        self.observation_space = spaces.Box(0, np.inf, (1,))
        self.action_space = spaces.Dict(club=spaces.Discrete(3), power=spaces.Box(0, 1, (1,)))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._distance, self._is_on_tee = self.np_random.uniform(10, 220), True
        return self._observation(), {}

    def step(self, action: dict[str, Any]) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        length = np.interp(action["power"].item(), (0, 1), _CARRIES[action["club"]])
        self._distance = abs(self._distance - length * self.np_random.normal(1, _ERROR))
        self._is_on_tee = False
        return self._observation(), -1.0, bool(self._distance < _CUP), False, {}

    def action_masks(self) -> Array:
        return np.array([True, True, self._is_on_tee])

    def _observation(self) -> Array:
        return np.array([self._distance], np.float32)
