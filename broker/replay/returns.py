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
        steps = rows[rows["step"] > 0]
        if not len(steps):
            return
        returns, largest = [], 0.0
        columns = (steps[name].tolist() for name in ("stream", "step", "reward", "end"))
        for stream, step, reward, end in zip(*columns, strict=True):
            returns.append(g := self._gamma * self._running.pop(stream, 0.0) + reward)
            if end == End.NO:
                self._running[stream] = g
            elif end == End.TRUNCATED and self._gamma < 1:
                g /= 1 - self._gamma**step  # a critic looks past a time limit
            largest = max(largest, abs(g))
        while len(self._running) > _MAX_STREAMS:
            del self._running[next(iter(self._running))]
        found = Returns(moments=Moments.of(np.array(returns)[:, None]), largest=largest)
        into.returns = found.after(into.returns)


def size_of(returns: Returns | None) -> float:
    """Divided by this, they have a deviation of at most 1, and the largest is within range."""
    if returns is None:
        return 0.0
    return max(math.sqrt(returns.moments.variance.item()), returns.largest / LARGEST_RETURN)
