"""CSV files that grow by rows, and by columns when an environment reports a new figure."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rollcast.broker.storage.files import write_atomically

Cell = str | int | float | None

MAX_COLUMNS = 128
_TAIL_BYTES = 1 << 16  # more than any row


class Table:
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


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    """The rows that are whole."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        yield from (row for row in csv.DictReader(file) if None not in row.values())


def _cell(value: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def as_csv(rows: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()
