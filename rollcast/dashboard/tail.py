"""Follows a table that a broker is adding to."""

import csv
from collections.abc import Iterator
from pathlib import Path

_BYTES_AT_ONCE = 4 << 20


class Tail:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._header, self._offset = b"", 0

    def is_rewritten(self) -> bool:
        """As it is for a new column. Its rows then come again from the first."""
        try:
            with self._path.open("rb") as file:
                header, size = file.readline(), file.seek(0, 2)
        except FileNotFoundError:
            header, size = b"", 0
        if header == self._header and size >= self._offset:
            return False
        self._header, self._offset = header, len(header)
        return True

    def new_rows(self) -> Iterator[dict[str, str]]:
        if not self._header:
            return
        [columns] = csv.reader([self._header.decode("utf-8-sig", "replace")])
        with self._path.open("rb") as file:
            if file.readline() != self._header:
                return
            file.seek(self._offset)
            while lines := [each for each in file.readlines(_BYTES_AT_ONCE) if each[-1:] == b"\n"]:
                self._offset += sum(map(len, lines))
                file.seek(self._offset)
                rows = csv.reader(line.decode(errors="replace") for line in lines)
                yield from (dict(zip(columns, row, strict=False)) for row in rows)
