"""A table of measurements over time that stays below a size, however long the run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rollcast.broker.storage.tables import COLUMNS, Cell, CsvTable, Scan, verbatim
from rollcast.shared.storage.files import set_aside, write_atomically

MAX_BYTES = 4 << 20

_Moment = tuple[float, tuple[str, ...]]  # seconds into the run, and the series


class ThinnedTable:
    """When it is full it keeps about half of its rows, spread evenly over the run's time.

    The columns in `series` tell apart rows that are measured at different times.
    """

    def __init__(self, path: Path, series: Sequence[str] = (), max_bytes: int = MAX_BYTES) -> None:
        self._path, self._series, self._max_bytes = path, series, max_bytes
        self._table = CsvTable(path, COLUMNS[path.name])
        if self._is_full():  # it was written with no limit, and whoever did so may want it all
            set_aside(path, replacement=self._thinned())

    def append(self, rows: Sequence[Mapping[str, Cell]]) -> None:
        self._table.append(rows)
        if self._is_full():
            write_atomically(self._path, self._thinned())

    def _is_full(self) -> bool:
        return self._path.stat().st_size > self._max_bytes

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
    """At most about that share: each series' last moment in each of some equal spans of time."""
    if not moments:
        return moments
    spans = share * len(moments) / len({series for _, series in moments})
    width = max(max(moments)[0], 1) / spans
    last = {(when // width, series): (when, series) for when, series in sorted(moments)}
    return set(last.values())
