"""A seeded track: hills that get steeper with distance, and fuel cans that get rarer."""

import numpy as np

from rollcast.shared.records import Array

START, END = -30.0, 5_000.0  # metres; nobody gets to the end within an episode's 200 seconds
SPACING = 1.0  # between the ground's points

_RUN_UP = 20.0  # flat
_HILL_LENGTHS = (6.0, 18.0)  # from a crest to the next trough
_STEEPEST = ((0.0, 300.0, 1_000.0, 3_000.0), (0.35, 0.7, 0.9, 1.2))  # slope, by distance
_FIRST_CAN, _CAN_GROWTH = 120.0, 12.0


class Hills:
    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.xs = np.arange(START, END, SPACING)
        self.ys = _heights(self.xs, random)
        gaps = _FIRST_CAN + _CAN_GROWTH * np.arange(30) + random.uniform(-15, 15, 30)
        self.cans: Array = np.cumsum(gaps)

    def height(self, x: float) -> float:
        index, share = divmod(min(max(x, START), END - 2 * SPACING) - START, SPACING)
        left, right = self.ys.item(int(index)), self.ys.item(int(index) + 1)
        return float(left + (right - left) * share / SPACING)

    def between(self, left: float, right: float) -> slice:
        """The ground's points that cover that stretch."""
        first, last = (int((x - START) // SPACING) for x in (left, right))
        return slice(max(0, first), last + 2)


def _heights(xs: Array, random: np.random.Generator) -> Array:
    """Half a cosine from each crest or trough to the next."""
    lengths = random.uniform(*_HILL_LENGTHS, int(END / _HILL_LENGTHS[0]))
    knots = _RUN_UP + np.concatenate([[0], np.cumsum(lengths)])
    slopes = np.interp(knots[:-1], *_STEEPEST) * random.uniform(0.3, 1, len(lengths))
    rises = slopes * lengths * 2 / np.pi * np.resize([1, -1], len(lengths))
    levels = np.concatenate([[0], np.cumsum(rises)])
    position = np.interp(xs, knots, np.arange(len(knots)))
    hill = position.astype(int)
    heights: Array = levels[hill] + rises[hill] * (1 - np.cos(np.pi * (position - hill))) / 2
    return heights
