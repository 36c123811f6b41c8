"""CSV files that grow by rows, and by columns when an environment reports a new info key."""

import csv
import io
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from rollcast.shared.storage import damage
from rollcast.shared.storage.files import write_atomically

Cell = str | int | float | None

MAX_COLUMNS = 128
_TAIL_BYTES = 1 << 16  # more than any row

_WHEN = ("time", "seconds", "env_steps")
_SCORES = ("weights_version", "episodes", "mean_return", "std_return")
# Those that each table starts with.
COLUMNS = {
    "episodes.csv": (*_WHEN, "actor", "policy", "return", "length", "ending"),
    "evaluations.csv": (*_WHEN, "policy", *_SCORES),
    "metrics.csv": (*_WHEN, "member", "policy", "metric", "value", "label"),
    "updates.csv": (*_WHEN, "policy", "learner", "updates"),
}
_NUMBERS = ("seconds", "env_steps", "return", "length", "value", *_SCORES)


class CsvTable:
    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path = path
        self._drop_torn_row()
        with path.open("a+", encoding="utf-8-sig", errors="replace", newline="") as file:
            file.seek(0)
            self._columns: list[str] = next(csv.reader(file), [])
        self._widen(columns)

    def append(self, rows: Sequence[Mapping[str, Cell]]) -> None:
        self._widen([column for row in rows for column in row])
        with self._path.open("ab") as file:
            file.write(as_csv(map(row.get, self._columns) for row in rows))

    def _widen(self, wanted: Sequence[str]) -> None:
        columns = list(dict.fromkeys([*self._columns, *wanted]))[:MAX_COLUMNS]
        if len(columns) > len(self._columns):
            padding = b"," * (len(columns) - len(self._columns))
            body = self._path.read_bytes().splitlines()[1:]
            lines = b"".join(line + padding + b"\n" for line in body)
            write_atomically(self._path, as_csv([columns]) + lines)
            self._columns = columns

    def _drop_torn_row(self) -> None:
        with self._path.open("ab+") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            file.truncate(start + file.read().rfind(b"\n") + 1)


class Scan:
    """One pass over a run's table: its whole rows up to a step, and a count of the other lines."""

    def __init__(self, path: Path, up_to: float = math.inf) -> None:
        self._path, self._up_to = path, up_to
        self.columns = list(COLUMNS[path.name])
        self.damaged = self.later = 0

    def __iter__(self) -> Iterator[list[str]]:
        if not self._path.exists():
            return
        with damage.reading(self._path), self._path.open("rb") as file:
            widths = self._take_header(file.readline())
            numbers = {name: at for at, name in enumerate(self.columns) if name in _NUMBERS}
            for line in file:
                cells = cells_of(line)
                if len(cells) not in widths or not _are_numbers(cells, numbers.values()):
                    self.damaged += 1
                elif float(cells[numbers["env_steps"]]) > self._up_to:
                    self.later += 1
                else:
                    yield cells[: len(self.columns)]

    def finish(self) -> Self:
        """Read to the end, only to fill in the counts."""
        deque(self, maxlen=0)
        return self

    def _take_header(self, line: bytes) -> range:
        """Returns how many cells a row may have. Without a header, only the first have names."""
        header = cells_of(line)
        # Earlier releases named an evaluation's scores only as they wrote its row.
        if set(header) >= set(self.columns) or header == [*_WHEN, "policy", "weights_version"]:
            self.columns = header
            return range(len(header), len(header) + 1)
        self.damaged += bool(line)
        return range(len(self.columns), MAX_COLUMNS + 1)


def read_rows(path: Path, up_to: float = math.inf) -> Iterator[dict[str, str]]:
    """The rows that are whole, up to that step."""
    scan = Scan(path, up_to)
    return (dict(zip(scan.columns, cells, strict=True)) for cells in scan)


def has_return(row: Mapping[str, str]) -> bool:
    """An interrupted episode has none, nor has an evaluation in which every episode crashed."""
    return row.get("ending") != "interrupted" and row.get("episodes") != "0"


def cells_of(line: bytes) -> list[str]:
    """Empty if it is damaged. Each line is read alone, so that a stray quote spoils no other."""
    try:
        text = line.decode().removeprefix("\ufeff").rstrip("\r\n")
        is_whole = line.endswith(b"\n") and text.isprintable()
        return next(csv.reader([text], strict=True)) if is_whole else []
    except (UnicodeDecodeError, csv.Error):
        return []


def _are_numbers(cells: list[str], indices: Iterable[int]) -> bool:
    try:
        for index in indices:
            float(cells[index])
    except ValueError:
        return False
    return True


def _cell(value: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def as_csv(rows: Iterable[Iterable[Cell]]) -> bytes:
    return verbatim(map(_cell, row) for row in rows)


def verbatim(rows: Iterable[Iterable[Cell]]) -> bytes:
    """For cells that come from a table, in which a negative number is text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
