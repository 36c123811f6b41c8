"""A table of measurements over time that stays below a size, however long the run."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from rollcast.broker.storage.tables import COLUMNS, Cell, CsvTable, Scan, verbatim
from rollcast.shared.storage.files import set_aside, write_atomically

log = logging.getLogger(__name__)

MAX_BYTES = 4 << 20

_Moment = tuple[float, tuple[str, ...]]  # seconds into the run, and the series


class ThinnedTable:
    """When it is full it keeps at most half of its rows, spread evenly over the run's time.

    The columns in `series` tell apart rows that are measured at different times.
    """

    def __init__(self, path: Path, series: Sequence[str] = (), max_bytes: int = MAX_BYTES) -> None:
        self._path, self._series, self._max_bytes = path, series, max_bytes
        self._table = CsvTable(path, COLUMNS[path.name])
        # One that is so far over was written with no limit, and its owner may want all of it.
        if path.stat().st_size > 1.1 * max_bytes:
            whole = set_aside(path, replacement=self._thinned())
            log.warning("%s has been thinned. All its rows are in %s.", path.name, whole.name)

    def append(self, rows: Sequence[Mapping[str, Cell]]) -> None:
        self._table.append(rows)
        if self._path.stat().st_size > self._max_bytes:
            write_atomically(self._path, self._thinned())

    def _thinned(self) -> bytes:
        scan = Scan(self._path)
        rows = list(scan)
        seconds, *series = map(scan.columns.index, ("seconds", *self._series))
        moments = [(float(row[seconds]), tuple(row[at] for at in series)) for row in rows]
        share = self._max_bytes / 2 / self._path.stat().st_size
        kept = _spread(set(moments), share)
        chosen = (row for row, moment in zip(rows, moments, strict=True) if moment in kept)
        return verbatim([scan.columns, *chosen])


def _spread(moments: set[_Moment], share: float) -> set[_Moment]:
    """At most about that share: each series' newest, and its first in each span of time.

    The spans are a power of two long, so each thinning keeps some of what the last one kept.
    """
    if not moments:
        return moments
    in_order = sorted(moments)
    newest = {series: (when, series) for when, series in in_order}
    spans = share * len(moments) / len(newest)
    width = 2 ** math.frexp(in_order[-1][0] / spans)[1]
    first = {(when // width, series): (when, series) for when, series in reversed(in_order)}
    return {*first.values(), *newest.values()}
