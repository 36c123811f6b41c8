"""Changes the store by way of the log: an entry is written first, and takes effect after."""

import contextlib
import itertools
from pathlib import Path

from rollcast.broker.storage.store import Store
from rollcast.shared.storage import damage, segments
from rollcast.shared.storage.files import set_aside, sync
from rollcast.shared.storage.ledger import Appended, Learned, Tally

_SEGMENT_BYTES = 64 << 20
_SEGMENTS_PER_BUFFER = 8
_MIN_SEGMENT_ROWS, _MIN_SEGMENT_CHUNKS = 1_000, 8  # each new segment waits for the disk


def peak_rows(capacity: int, chunk_rows: int, row_bytes: int) -> int:
    """The log is trimmed a segment at a time, so it can hold two segments more than the buffer."""
    least = max(_MIN_SEGMENT_CHUNKS * chunk_rows, _segment_rows(capacity))
    return capacity + 2 * (min(least, _SEGMENT_BYTES // row_bytes) + chunk_rows)


def _segment_rows(capacity: int) -> int:
    return max(_MIN_SEGMENT_ROWS, capacity // _SEGMENTS_PER_BUFFER)


class WriteAheadLog:
    _written_tally: Tally
    _chunks: int  # in the open segment

    def __init__(self, folder: Path, store: Store) -> None:
        self._folder = folder
        self._store = store
        self._start_segment()

    def record(self, entry: Appended | Learned) -> None:
        self.enter(entry)
        self.insert_pending()

    def enter(self, entry: Appended | Learned) -> None:
        """Its counts take effect at once, and its rows at `insert_pending`."""
        self.rotate_if_full()
        self._writer.append(entry)
        self._chunks += isinstance(entry, Appended)
        self._store.enter(entry)

    def insert_pending(self) -> None:
        self._store.ledger.tally.orphans += self._store.insert_pending()

    def rotate_if_full(self) -> None:
        if self._is_full():
            self.next_segment()

    def next_segment(self) -> None:
        self.insert_pending()
        self._writer.close()
        self._start_segment()

    def record_tally(self) -> None:
        """Write the tally if it has changed. Call this before anybody is shown it."""
        tally = self._store.ledger.tally
        if tally != self._written_tally:
            self._writer.append(tally)
            self._written_tally = tally.model_copy(deep=True)

    def record_checkpoint(self) -> None:
        """From now on, a run with no checkpoint has lost it."""
        self._store.ledger.tally.has_checkpoint = True
        self.record_tally()

    def sync(self) -> None:
        """Wait until the disk has the log. Any thread may call this."""
        with contextlib.suppress(FileNotFoundError):
            sync(self._writer.path)

    def close(self) -> None:
        self._writer.close()

    def _is_full(self) -> bool:
        before = self._store.segments[self._writer.path]
        if self._writer.bytes >= _SEGMENT_BYTES:
            return True
        return self._chunks >= _MIN_SEGMENT_CHUNKS and any(
            self._store.ledger.counts(name).rows - before.get(name, 0)
            >= _segment_rows(buffer.capacity)
            for name, buffer in self._store.buffers.items()
        )

    def _start_segment(self) -> None:
        store, new = self._store, segments.next_path(self._folder)
        store.segments[new] = store.rows()
        for path, successor in itertools.pairwise(list(store.segments)):
            ends = store.segments[successor]
            if any(ends.get(name, 0) > buffer.oldest for name, buffer in store.buffers.items()):
                break
            del store.segments[path]
        oldest = next(iter(store.segments))
        store.ledger.oldest_segment = int(oldest.stem)
        self._writer = segments.SegmentWriter(self._folder, store.ledger)
        self._chunks = 0
        self._written_tally = store.ledger.tally.model_copy(deep=True)
        for path in itertools.takewhile(oldest.__gt__, segments.paths_in(self._folder)):
            if path in store.damaged:
                damage.warn(f"{path} was damaged, so it is kept as {set_aside(path).name}.")
            else:
                path.unlink()
