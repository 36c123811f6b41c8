"""Refuses a run if what it has still to write does not fit on its disk."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from rollcast.broker.data import rate_limiter, rollout_queue
from rollcast.broker.storage.write_ahead_log import spare_rows
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.storage import segments
from rollcast.shared.storage.log_end import read_ledger, row_dtypes
from rollcast.shared.storage.run_directory import RunDirectory

_LOG_OVERHEAD = 1.25  # for its entries' headers, and the learners' reports
_ROWS_TO_GO_BY = 1_000  # from which on a run's own files tell what a row takes
_SMALL_FILES = 256 << 10  # roles' logs, the status, the curve and the like


def require_disk(directory: RunDirectory, config: Config, spec: Spec) -> None:
    dtypes = row_dtypes(config, spec)
    ledger, capacity = read_ledger(directory.replay, dtypes), config.replay.capacity
    stored = max((counts.rows for counts in ledger.policies.values()), default=0)
    held = min(stored, capacity)
    rows_per_step = stored / ledger.env_steps if ledger.env_steps else 1
    to_come = max(0, config.steps - ledger.env_steps) * rows_per_step
    row_bytes = sum(dtype.itemsize for dtype in dtypes.values())
    rows = round(min(to_come, most_rows(config, row_bytes) - held))
    each = row_bytes * _LOG_OVERHEAD
    if held >= _ROWS_TO_GO_BY and stored <= capacity:
        each = max(each, _size([*segments.paths_in(directory.replay), *directory.tables]) / held)
    besides = _besides_rows(directory, config) if stored else 0

    path = directory.path.absolute()
    free = shutil.disk_usage(next(place for place in (path, *path.parents) if place.exists())).free
    if (needed := int(rows * each) + besides) > free:
        fitting = held + int((free - besides) / each)
        raise UserError(
            f"replay.capacity: the {rows:,} rows still to come need {needed:,} bytes of disk"
            f"{', with checkpoints and tables' if besides else ''}, and there are {free:,}. "
            f"Free {needed - free:,} more bytes ({(needed - free) / 1e6:,.1f} MB)"
            + (f", or lower replay.capacity to well under {fitting:,}." if fitting > held else ".")
        )


def most_rows(config: Config, row_bytes: int) -> int:
    """That the log holds at once. It is trimmed a segment at a time, and those go by chunks."""
    algo, capacity = config.algo, config.replay.capacity
    if isinstance(algo, OffPolicySettings):
        credit = rate_limiter.chunk_steps(algo.updates_per_step)
    else:
        credit = rollout_queue.chunk_steps(algo.rollout_steps, actors=1)
    # An actor steps all its environments at once, and so may go past its credit.
    return capacity + spare_rows(capacity, credit + config.actors.envs, row_bytes)


def _besides_rows(directory: RunDirectory, config: Config) -> int:
    """Checkpoints and tables are written anew beside the old, and the best policy likewise."""
    checkpoints = directory.checkpoints.paths()
    to_come = 2 + max(0, config.checkpoint.keep - len(checkpoints))
    return to_come * _size(checkpoints[:1]) + _size(directory.tables) + _SMALL_FILES


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.exists())
