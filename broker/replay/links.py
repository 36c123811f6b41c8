"""Finds, for each row that arrives, the row before it in its stream."""

import numpy as np

from rollcast.shared.records import Array

_FEW_ROWS = 96  # fewer are quicker one by one than sorted


class Links:
    def __init__(self) -> None:
        # The number of each open stream's newest row, and the step that is due after it.
        self._tails: dict[int, tuple[int, int]] = {}

    @property
    def longest(self) -> int:
        """The steps of the longest stream that is open."""
        return max((due - 1 for _, due in self._tails.values()), default=0)

    def back(self, rows: Array, first: int, oldest: int) -> Array:
        """How far back each one's previous step is, or 0. `first` is the number of the first."""
        streams, steps, ends = rows["stream"], rows["step"].astype(np.int64), rows["end"]
        numbers = np.arange(first, first + len(rows))
        if len(rows) < _FEW_ROWS:
            return self._join(oldest, streams, numbers, steps, numbers, steps + 1, ends)

        order = streams.argsort(kind="stable")
        streams, steps, ends, numbers = streams[order], steps[order], ends[order], numbers[order]
        is_edge = np.ones(len(rows) + 1, bool)  # between stretches of unbroken steps
        is_edge[1:-1] = (streams[1:] != streams[:-1]) | (steps[1:] != steps[:-1] + 1) | ends[:-1]
        (edges,) = is_edge.nonzero()
        heads, tails = edges[:-1], edges[1:] - 1
        back = np.empty(len(rows), np.int64)
        back[order[1:]] = numbers[1:] - numbers[:-1]
        beginnings = streams[heads], numbers[heads], steps[heads]
        endings = numbers[tails], steps[tails] + 1, ends[tails]
        back[order[heads]] = self._join(oldest, *beginnings, *endings)
        return back

    def forget(self, oldest: int) -> None:
        """Forget streams whose rows have all been evicted: their actors died in mid-episode."""
        self._tails = {name: tail for name, tail in self._tails.items() if tail[0] >= oldest}

    def _join(self, oldest: int, *stretches: Array) -> Array:
        """How far back the first row of each stretch reaches."""
        back = []
        for stream, head, step, tail, due, end in zip(
            *map(np.ndarray.tolist, stretches), strict=True
        ):
            previous, expected = self._tails.pop(stream, (-1, -1))
            back.append(head - previous if step == expected and previous >= oldest else 0)
            if not end:
                self._tails[stream] = (tail, due)
        return np.array(back, np.int64)
