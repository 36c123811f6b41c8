"""Reads a run's counts from the end of its log, without loading replay."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rollcast.shared.config.schema import Config
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.data.spec import Spec
from rollcast.shared.storage import segments
from rollcast.shared.storage.ledger import Appended, Ledger


class LogEnd(NamedTuple):
    """What the newest segment that can be read says."""

    ledger: Ledger
    is_damaged: bool  # that segment, or any after it
    missing: list[Path]  # segments that trimming did not take


def row_dtypes(config: Config, spec: Spec | None) -> dict[str, np.dtype]:
    policies = spec.policies.items() if spec else ()
    return {name: row_dtype(policy, config.algorithm.extras) for name, policy in policies}


def read_log_end(folder: Path, dtypes: Mapping[str, np.dtype] = {}) -> LogEnd | None:
    """It does not load replay, and counts rows only with `dtypes`. None if nothing can be read."""
    paths = segments.paths_in(folder)
    for path in reversed(paths):
        entries = iter(reader := segments.SegmentReader(path))
        if isinstance(ledger := next(entries, None), Ledger):
            for entry in entries:
                assert not isinstance(entry, Ledger)
                ledger.apply(entry)
                for name, data in entry.rows.items() if isinstance(entry, Appended) else ():
                    if name in dtypes and not data.size % dtypes[name].itemsize:
                        ledger.counts(name).include(data.view(dtypes[name]))
            is_newest = path == paths[-1]  # or a later one may have trimmed more
            missing = _missing(paths, ledger.oldest_segment if is_newest else None)
            return LogEnd(ledger, reader.is_damaged or not is_newest, missing)
    return None


def _missing(paths: list[Path], oldest: int | None) -> list[Path]:
    # Earlier releases never trimmed a segment that they could not read.
    readable = (int(path.stem) for path in paths if any(segments.SegmentReader(path)))
    last = int(paths[-1].stem)
    numbers = range(oldest or next(readable, last), last)
    return sorted({segments.path_of(paths[0].parent, number) for number in numbers} - set(paths))


def read_ledger(folder: Path, dtypes: Mapping[str, np.dtype] = {}) -> Ledger:
    """The run's counts."""
    end = read_log_end(folder, dtypes)
    return end.ledger if end else Ledger()
