"""Measures discounted returns, for critics whose values must lie within a fixed range."""

import math

import numpy as np

from rollcast.shared.data.rows import End
from rollcast.shared.data.scaling import LARGEST_RETURN
from rollcast.shared.data.statistics import Measurements, Moments, Returns
from rollcast.shared.records import Array

_MAX_STREAMS = 1 << 18  # an interrupted one is never known to have ended


class ReturnTracker:
    """Follows G ← γ·G + r along each stream, since sampled batches have no order."""

    def __init__(self, gamma: float) -> None:
        self._gamma = gamma
        self._running: dict[int, float] = {}

    def measure(self, rows: Array, into: Measurements) -> None:
        is_step = rows["step"] > 0
        if not is_step.any():
            return
        gamma, running, returns, largest = self._gamma, self._running, [], 0.0
        columns = (rows[name][is_step].tolist() for name in ("stream", "step", "reward", "end"))
        for stream, step, reward, end in zip(*columns, strict=True):
            returns.append(g := gamma * running.pop(stream, 0.0) + reward)
            if not end:
                running[stream] = g
            elif end == End.TRUNCATED and gamma < 1:
                largest = max(largest, abs(g / (1 - gamma**step)))  # a critic looks past a limit
        values = np.array(returns)[:, None]
        while len(self._running) > _MAX_STREAMS:
            del self._running[next(iter(self._running))]
        found = Returns(moments=Moments.of(values), largest=max(largest, abs(values).max()))
        into.returns = found.after(into.returns)


def size_of(returns: Returns | None) -> float:
    """Divided by this, they have a deviation of at most 1, and the largest is within range."""
    if returns is None:
        return 0.0
    return max(math.sqrt(returns.moments.variance.item()), returns.largest / LARGEST_RETURN)
