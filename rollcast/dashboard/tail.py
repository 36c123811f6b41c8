"""Follows a table that a broker is adding to."""

import os
from collections.abc import Iterator
from pathlib import Path

from rollcast.broker.storage.tables import cells_of

_BYTES_AT_ONCE = 4 << 20


class Tail:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._header, self._offset, self._inode = b"", 0, 0

    def is_rewritten(self) -> bool:
        """As it is for a new column, or a repair. Its rows then come again from the first."""
        try:
            with self._path.open("rb") as file:
                header, size = file.readline(), file.seek(0, 2)
                inode = os.fstat(file.fileno()).st_ino
        except FileNotFoundError:
            header, size, inode = b"", 0, 0
        if (header, inode) == (self._header, self._inode) and size >= self._offset:
            return False
        self._header, self._offset, self._inode = header, len(header), inode
        return True

    def new_rows(self) -> Iterator[dict[str, str]]:
        if not self._header:
            return
        columns = cells_of(self._header)
        with self._path.open("rb") as file:
            if file.readline() != self._header:
                return
            file.seek(self._offset)
            while lines := [each for each in file.readlines(_BYTES_AT_ONCE) if each[-1:] == b"\n"]:
                self._offset += sum(map(len, lines))
                file.seek(self._offset)
                yield from (dict(zip(columns, cells_of(line), strict=False)) for line in lines)
