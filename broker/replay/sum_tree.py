"""A sum tree with wide nodes, so that a whole batch descends it in a few array operations."""

import numpy as np

from rollcast.shared.records import Array

_WIDTH = 32


class SumTree:
    """Sums are recomputed from children, never adjusted by differences, so they cannot drift."""

    def __init__(self, size: int) -> None:
        self._levels: list[Array] = []  # each [node, child], from the leaves up
        while size > 1 or not self._levels:
            size = -(-size // _WIDTH)
            self._levels.append(np.zeros((size, _WIDTH)))
        self._leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def get(self, indices: Array) -> Array:
        values: Array = self._leaves[indices]
        return values

    def set(self, indices: Array, values: Array | float) -> None:
        self._leaves[indices] = values
        for level, parents in zip(self._levels, self._levels[1:], strict=False):
            indices = np.unique(indices // _WIDTH)
            parents.reshape(-1)[indices] = level[indices].sum(axis=1)

    def find(self, masses: Array) -> Array:
        """For each mass, the leaf at which the running sum passes it. Never an empty one."""
        indices = np.zeros(len(masses), np.int64)
        each = np.arange(len(masses))
        for level in reversed(self._levels):
            running = level[indices].cumsum(axis=1)
            # Rounding may carry a mass to the node's total or beyond, past its last full child.
            masses = np.minimum(masses, np.nextafter(running[:, -1], 0))
            child = (running > masses[:, None]).argmax(axis=1)
            masses = masses - np.where(child > 0, running[each, child - 1], 0)
            indices = indices * _WIDTH + child
        return indices
