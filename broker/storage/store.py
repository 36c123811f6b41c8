"""The ledger and the replay buffers, as the log in a folder describes them."""

from pathlib import Path

import numpy as np

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.scaler import Scaler, scaler_for
from rollcast.shared.config.schema import Config
from rollcast.shared.data.rows import Chunk, End, non_finite
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import Malformed, UserError
from rollcast.shared.records import Array
from rollcast.shared.storage import segments
from rollcast.shared.storage.ledger import Appended, Learned, Ledger, Tally
from rollcast.shared.storage.log_end import row_dtypes


class Store:
    """The state in memory. Loading it changes nothing on disk: `WriteAheadLog` does the writing."""

    def __init__(self, config: Config, spec: Spec | None) -> None:
        self.ledger = Ledger()
        self.buffers: dict[str, ReplayBuffer] = {}
        self.segments: dict[Path, dict[str, int]] = {}  # the rows that came before each
        self.damaged: set[Path] = set()  # segments
        self._dtypes: dict[str, np.dtype] = {}
        self.scalers: dict[str, Scaler] = {}
        self._pending: dict[str, list[Array]] = {}  # rows, as bytes
        self._extras: tuple[str, ...] = ()
        self.spec: Spec | None = None
        if spec:
            self.adopt(config, spec)

    @classmethod
    def load(cls, folder: Path, config: Config, spec: Spec | None) -> "Store":
        store = cls(config, spec)
        for path in segments.paths_in(folder):
            try:
                store._load_segment(path)
            except Malformed as error:
                raise UserError(
                    f"{path} does not fit the run's run.json and config.json ({error}). "
                    "Restore them from a backup, or start a new run with another --run-dir."
                ) from None
        return store

    def adopt(self, config: Config, spec: Spec) -> None:
        self.spec, self._extras = spec, config.algorithm.extras
        self._dtypes = row_dtypes(config, spec)
        for name, policy in spec.policies.items():
            self.buffers[name] = ReplayBuffer(policy, config.replay.capacity, 0, self._extras)
            self.ledger.counts(name)
            self.scalers[name] = scaler_for(config.of(name).algo, policy)

    def validate(self, chunk: Chunk) -> None:
        """Raises Malformed unless the chunk may go into the log."""
        transitions = 0
        for name, data in chunk.rows.items():
            rows = self._rows(name, data)
            if faults := non_finite(rows):
                raise Malformed(f"{' and '.join(faults)} must be finite")
            if np.count_nonzero(rows["end"] > End.TRUNCATED.value):
                raise Malformed("end must be 0, 1 or 2")
            transitions += int(np.count_nonzero(rows["step"]))
        for name, indices in chunk.corrections.items():
            count = len(self._rows(name, chunk.rows[name])) if name in chunk.rows else 0
            if indices.dtype != np.uint32 or indices.ndim != 1 or (indices >= count).any():
                raise Malformed("corrections must be uint32 indices of the chunk's rows")
        if not min(1, transitions) <= chunk.steps <= transitions:
            raise Malformed(f"{chunk.steps} steps cannot have made {transitions} transitions")
        named = {episode.policy for episode in chunk.episodes}
        if named.union(*(result.outcomes for result in chunk.results)) - self.buffers.keys():
            raise Malformed("an episode or a result names a policy that the run does not have")

    def apply(self, entry: Appended | Learned | Tally) -> None:
        self.enter(entry)
        self.insert_pending()

    def enter(self, entry: Appended | Learned | Tally) -> None:
        """Count it in the ledger. Its rows wait for `insert_pending`."""
        self.ledger.apply(entry)
        if not isinstance(entry, Appended):
            return
        for name, indices in entry.corrections.items():
            waiting = self.ledger.counts(name).rows - self.buffers[name].end
            self.buffers[name].expect_corrections(indices.astype(np.int64) + waiting)
        for name, data in entry.rows.items():
            self.ledger.counts(name).include(self._rows(name, data))
            self._pending.setdefault(name, []).append(data)

    def insert_pending(self) -> int:
        """Returns how many of their steps lacked the observation before them."""
        orphans = 0
        while self._pending:
            policy, pieces = self._pending.popitem()
            rows = self._rows(policy, np.concatenate(pieces) if pieces[1:] else pieces[0])
            self.scalers[policy].measure(rows, self.ledger.counts(policy))
            orphans += self.buffers[policy].append(rows)
        return orphans

    def _rows(self, policy: str, data: Array) -> Array:
        dtype = self._dtypes.get(policy)
        if dtype is None:
            raise Malformed(f"the run has no policy called {policy!r}")
        if data.dtype != np.uint8 or data.ndim != 1 or data.size % dtype.itemsize:
            raise Malformed(f"rows must be a flat uint8 array, of {dtype.itemsize} bytes a row")
        return np.frombuffer(data, dtype)

    def _load_segment(self, path: Path) -> None:
        for entry in (reader := segments.SegmentReader(path)):
            if isinstance(entry, Ledger):
                self._open_segment(path, entry)
            else:
                self.apply(entry)
        if reader.is_damaged:
            self.damaged.add(path)

    def _open_segment(self, path: Path, ledger: Ledger) -> None:
        self.ledger = ledger
        for name, policy in self.spec.policies.items() if self.spec else ():
            buffer, rows = self.buffers[name], ledger.counts(name).rows
            if buffer.oldest < buffer.end <= rows:
                buffer.skip_to(rows)
            else:
                capacity = buffer.capacity
                del buffer, self.buffers[name]  # a limit on address space may not allow for two
                self.buffers[name] = ReplayBuffer(policy, capacity, rows, self._extras)
        self.segments[path] = self.rows()

    def rows(self) -> dict[str, int]:
        return {name: buffer.end for name, buffer in self.buffers.items()}
