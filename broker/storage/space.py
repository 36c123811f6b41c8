"""Refuses a run if what it has still to write does not fit on its disk."""

import bisect
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rollcast.broker.data import rate_limiter, rollout_queue
from rollcast.broker.storage.write_ahead_log import peak_rows
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.storage import segments
from rollcast.shared.storage.ledger import Ledger
from rollcast.shared.storage.log_end import read_ledger, row_dtypes
from rollcast.shared.storage.run_directory import RunDirectory

_LOG_OVERHEAD = 1.25  # for its entries' headers, and the learners' reports
_ROWS_TO_GO_BY = 1_000  # from which on a run's own files tell what a row takes
_SMALL_FILES = 256 << 10  # roles' logs, the status, the curve and the like


@dataclass(frozen=True)
class Forecast:
    """An estimate of how much a run's directory will grow, for any replay capacity."""

    logged: int  # rows that the log holds now
    to_collect: int  # rows
    chunk_rows: int
    row_bytes: int
    disk_bytes_per_row: float
    other_bytes: int  # for checkpoints and tables

    def rows(self, capacity: int) -> int:
        peak = peak_rows(capacity, self.chunk_rows, self.row_bytes)
        return min(self.to_collect, max(0, peak - self.logged))

    def bytes(self, capacity: int) -> int:
        return int(self.rows(capacity) * self.disk_bytes_per_row) + self.other_bytes

    def require_fit(self, capacity: int, free: int) -> None:
        if (needed := self.bytes(capacity)) <= free:
            return
        fitting = bisect.bisect(range(capacity), free, key=self.bytes) - 1
        lower = f", or lower replay.capacity to well under {fitting:,}"
        raise UserError(
            f"replay.capacity: the {self.rows(capacity):,} rows still to come need {needed:,} "
            f"bytes of disk{', with checkpoints and tables' if self.other_bytes else ''}, "
            f"and there are {free:,}. "
            f"Free {needed - free:,} more bytes ({(needed - free) / 1e6:,.1f} MB)"
            f"{lower if fitting > self.logged else ''}."  # or stored steps would be lost
        )


def require_disk(directory: RunDirectory, config: Config, spec: Spec) -> None:
    path = directory.path.absolute()
    free = shutil.disk_usage(next(place for place in (path, *path.parents) if place.exists())).free
    forecast(directory, config, spec).require_fit(config.replay.capacity, free)


def forecast(directory: RunDirectory, config: Config, spec: Spec) -> Forecast:
    dtypes, paths = row_dtypes(config, spec), segments.paths_in(directory.replay)
    ledger = read_ledger(directory.replay, dtypes)
    stored, trimmed = _rows_in(ledger), _rows_in(_first_ledger(paths))
    rows_per_step = stored / ledger.env_steps if ledger.env_steps else 1
    row_bytes = sum(dtype.itemsize for dtype in dtypes.values())
    each = row_bytes * _LOG_OVERHEAD
    if stored >= _ROWS_TO_GO_BY and not trimmed:
        each = max(each, _size([*paths, *directory.tables]) / stored)
    return Forecast(
        logged=stored - trimmed,
        to_collect=round(max(0, config.steps - ledger.env_steps) * rows_per_step),
        chunk_rows=max(_chunk_steps(config.of(name)) for name in spec.policies),
        row_bytes=row_bytes,
        disk_bytes_per_row=each,
        other_bytes=_besides_rows(directory, config) if stored else 0,
    )


def _rows_in(ledger: Ledger) -> int:
    return max((counts.rows for counts in ledger.policies.values()), default=0)


def _first_ledger(paths: Iterable[Path]) -> Ledger:
    """The run's counts as they were when the oldest segment that can be read began."""
    entries = (entry for path in paths for entry in segments.SegmentReader(path))
    return next((entry for entry in entries if isinstance(entry, Ledger)), Ledger())


def _chunk_steps(config: Config) -> int:
    """The usual size of a chunk: an actor's credit, or one step of all its environments."""
    if isinstance(config.algo, OffPolicySettings):
        credit = rate_limiter.chunk_steps(config.algo.updates_per_step)
    else:
        credit = rollout_queue.chunk_steps(config.algo.rollout_steps, config.actors.count)
    return max(credit, config.actors.envs)


def _besides_rows(directory: RunDirectory, config: Config) -> int:
    """Checkpoints and tables are written anew beside the old, and the best policy likewise."""
    checkpoints = directory.checkpoints.paths()
    to_come = 2 + max(0, config.checkpoint.keep - len(checkpoints))
    return to_come * _size(checkpoints[:1]) + _size(directory.tables) + _SMALL_FILES


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.exists())
