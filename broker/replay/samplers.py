"""Choosing rows from replay: uniformly, or by priority (Schaul and others, arXiv 1511.05952)."""

from collections.abc import Iterator

import numpy as np

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.sum_tree import SumTree
from rollcast.shared.records import Array
from rollcast.shared.storage.checkpoints import StoredPriorities

_FLOOR = 1e-6  # added to each error, so that every transition can be drawn again
_CEILING = 1e30  # priorities are stored as float32
_PIECE_ROWS = 1 << 14


def uniform_rows(
    buffer: ReplayBuffer, shape: tuple[int, int], random: np.random.Generator
) -> Array:
    if buffer.size * 4 < buffer.end - buffer.oldest:  # too sparse to find them by chance
        return random.choice(buffer.all_transitions(), shape)
    rows = random.integers(buffer.oldest, buffer.end, shape)
    while (missed := ~buffer.is_transition(rows)).any():
        rows[missed] = random.integers(buffer.oldest, buffer.end, np.count_nonzero(missed))
    return rows


class Priorities:
    """Each row's (|error| + floor)^α. A new row gets the highest so far."""

    def __init__(self, buffer: ReplayBuffer, alpha: float) -> None:
        self._buffer = buffer
        self._alpha = alpha
        self._tree = SumTree(buffer.capacity)
        self._highest = 1.0
        self._known = 0  # the rows before this one have a priority

    def sample(
        self, shape: tuple[int, int], beta: float, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Rows, and importance weights whose largest in each batch is 1."""
        buffer = self._buffer
        self._catch_up()
        indices = np.zeros(shape, np.int64)
        missed = np.ones(shape, bool)
        while missed.any():
            masses = self._tree.total * random.random(np.count_nonzero(missed))
            indices[missed] = self._tree.find(masses)
            # A row stops being a transition when the one before it is evicted.
            missed = ~buffer.is_transition(indices)
            self._tree.set(indices[missed], 0)
        priorities = self._tree.get(indices)
        importance = (priorities.min(axis=1, keepdims=True) / priorities) ** beta
        rows = buffer.oldest + (indices - buffer.oldest) % buffer.capacity
        return rows, importance.astype(np.float32)

    def update(self, rows: Array, errors: Array) -> None:
        """Set priorities from TD errors. Rows that have since been overwritten are ignored."""
        held = rows >= self._buffer.oldest
        priorities = (
            np.abs(errors[held], dtype=np.float64).clip(max=_CEILING) + _FLOOR
        ) ** self._alpha
        self._tree.set(rows[held] % self._buffer.capacity, priorities)
        self._highest = float(priorities.max(initial=self._highest))

    def readings(self) -> dict[str, float]:
        self._catch_up()
        mean = self._tree.total / max(1, self._buffer.size)
        return {"replay_priority_mean": mean, "replay_priority_max": self._highest}

    def stored(self) -> StoredPriorities:
        self._catch_up()
        buffer = self._buffer
        values = np.empty(buffer.end - buffer.oldest, np.float32)
        for rows in _in_pieces(buffer.oldest, buffer.end):
            values[rows - buffer.oldest] = self._tree.get(rows % buffer.capacity)
        return StoredPriorities(first_row=buffer.oldest, values=values, highest=self._highest)

    def restore(self, stored: StoredPriorities) -> None:
        self._highest = stored.highest
        self._catch_up()
        buffer, first = self._buffer, stored.first_row
        held = max(first, buffer.oldest), min(first + len(stored.values), buffer.end)
        for rows in _in_pieces(*held):
            values = stored.values[rows - first]
            self._tree.set(rows[values > 0] % buffer.capacity, values[values > 0])

    def _catch_up(self) -> None:
        buffer = self._buffer
        for rows in _in_pieces(max(self._known, buffer.oldest), buffer.end):
            self._tree.set(rows % buffer.capacity, self._highest * buffer.is_transition(rows))
        self._known = buffer.end


def _in_pieces(start: int, stop: int) -> Iterator[Array]:
    """Row numbers. All at once, the temporaries would take half as much memory as replay does."""
    for first in range(start, stop, _PIECE_ROWS):
        yield np.arange(first, min(stop, first + _PIECE_ROWS))
