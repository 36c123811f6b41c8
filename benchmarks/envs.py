"""Environments that the benchmarks need."""

import time
from typing import Any

import gymnasium


class Slow(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Pendulum, with the wait of a remote environment in each step."""

    def __init__(self, seconds: float = 0.05) -> None:
        super().__init__(gymnasium.make("Pendulum-v1"))
        self._seconds = seconds

    def step(self, action: Any) -> Any:
        time.sleep(self._seconds)
        return super().step(action)
