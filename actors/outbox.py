"""Chunks that the broker has not yet acknowledged, numbered and bounded in bytes."""

from collections import deque

from rollcast.actors.adder import Experience
from rollcast.shared.data.rows import Chunk

MAX_BYTES = 64 << 20
_OVERHEAD_BYTES = 1024  # what a chunk or an episode costs, roughly, as Python objects


class Outbox:
    """When it is full it drops the oldest chunks, except the first, which may have arrived."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._chunks: deque[Chunk] = deque()
        self._sequence = 0
        self.bytes = 0
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._chunks)

    def put(self, experience: Experience) -> None:
        self._sequence += 1
        self.dropped += experience.dropped
        chunk = Chunk(
            sequence=self._sequence,
            steps=experience.steps,
            rows=experience.rows,
            episodes=experience.episodes,
            results=experience.results,
            corrections=experience.corrections,
        )
        self._chunks.append(chunk)
        self.bytes += _size(chunk)
        while self.bytes > self._max_bytes and len(self._chunks) > 2:
            self.dropped += self._remove(1).steps

    def first(self) -> Chunk:
        """The chunk to send, and to send again, until it is acknowledged."""
        return self._chunks[0].model_copy(update={"dropped": self.dropped})

    def acknowledge(self) -> None:
        self._remove(0)

    def _remove(self, index: int) -> Chunk:
        chunk = self._chunks[index]
        del self._chunks[index]
        self.bytes -= _size(chunk)
        return chunk


def _size(chunk: Chunk) -> int:
    overhead = _OVERHEAD_BYTES * (1 + len(chunk.episodes))
    return overhead + sum(rows.nbytes for rows in chunk.rows.values())
