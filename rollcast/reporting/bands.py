"""Reduces the curves of several seeds to their median and range."""

from collections.abc import Sequence

import numpy as np

from rollcast.shared.records import Array

_POINTS = 60  # of each line


def band(curves: Sequence[Array]) -> tuple[Array, Array, Array, Array]:
    """A grid, and the lowest, median and highest of the curves there. Each has the rows x and y.

    All the curves count at every point, or the median would jump as each came and went. So it
    starts with the last to start, and a curve that has ended keeps its last value.
    """
    lines = [_binned(*curve) for curve in curves if curve.size]
    if not lines:
        return (np.zeros(0),) * 4
    grid = np.unique(np.concatenate([x for x, _ in lines]))
    grid = grid[grid >= max(x[0] for x, _ in lines)]
    values = [np.interp(grid, x, y) for x, y in lines]
    low, middle, high = np.quantile(values, [0, 0.5, 1], axis=0)
    return grid, low, middle, high


def _binned(x: Array, y: Array) -> tuple[Array, Array]:
    """The mean of each stretch of x that has any points."""
    bins = (_POINTS * x / (x.max() or 1)).astype(int).clip(max=_POINTS - 1)
    counts = np.bincount(bins)
    xs, ys = (np.bincount(bins, each)[counts > 0] / counts[counts > 0] for each in (x, y))
    return xs, ys
