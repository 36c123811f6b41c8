"""The log's files: a header, then checksummed entries, each whole or not there at all."""

import contextlib
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, get_args

from rollcast.shared.errors import Malformed, require_known_format
from rollcast.shared.protocol import codec
from rollcast.shared.storage import damage
from rollcast.shared.storage.files import write_atomically
from rollcast.shared.storage.ledger import Entry, Ledger

FORMAT = 1
_MAGIC = b"rollcast"
_HEADER = struct.Struct("<8sI")
_PREFIX = struct.Struct("<QI")  # an entry's length and CRC-32
_TYPES: dict[str, type[Entry]] = {kind.tag: kind for kind in get_args(Entry)}


def paths_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("[0-9]" * 12 + ".log"))


def path_of(folder: Path, number: int) -> Path:
    return folder / f"{number:012}.log"


def next_path(folder: Path) -> Path:
    return path_of(folder, max((int(path.stem) for path in paths_in(folder)), default=0) + 1)


class SegmentWriter:
    """Starts a new segment. No segment is ever reopened, so a torn tail is never written over."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.path = next_path(folder)
        write_atomically(self.path, _HEADER.pack(_MAGIC, FORMAT) + _pack(ledger))
        self._file = self.path.open("ab", buffering=0)
        self.bytes = 0

    def append(self, entry: Entry) -> None:
        """On return the kernel has the entry, and it outlives this process."""
        data = memoryview(_pack(entry))
        self.bytes += len(data)
        while data:
            data = data[self._file.write(data) :]

    def close(self) -> None:
        if self._file.closed:  # and its successor could not be started
            return
        with self._file:
            os.fsync(self._file.fileno())


class SegmentReader:
    """Yields the entries up to the first that is damaged, which gets a warning."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.is_damaged = False

    def __iter__(self) -> Iterator[Entry]:
        # A live broker may trim a segment between the listing and the reading.
        with (
            contextlib.suppress(FileNotFoundError),
            damage.reading(self._path),
            self._path.open("rb") as file,
        ):
            yield from self._entries(file)

    def _entries(self, file: BinaryIO) -> Iterator[Entry]:
        size = os.fstat(file.fileno()).st_size
        offset = 0
        try:
            self._check_header(file.read(_HEADER.size), size)
            while (offset := file.tell()) < size or offset == _HEADER.size:
                length, checksum = _PREFIX.unpack(file.read(_PREFIX.size))
                if length > size - file.tell():
                    raise Malformed("an entry is cut short")
                entry = _unpack(file.read(length), checksum)
                if isinstance(entry, Ledger) != (offset == _HEADER.size):
                    raise Malformed("a ledger opens a segment, and stands nowhere else")
                yield entry
        except (Malformed, struct.error) as error:
            problem = "it is cut short" if isinstance(error, struct.error) else error
            self.is_damaged = True
            damage.warn(
                f"{self._path} is damaged at byte {offset} of {size} ({problem}). "
                "Keeping what comes before."
            )

    def _check_header(self, header: bytes, size: int) -> None:
        """It has no checksum, but the entries have, so a flipped bit in it costs nothing."""
        magic, version = _HEADER.unpack(header)
        if damage.is_one_bit_off(header, _HEADER.pack(_MAGIC, FORMAT)) and size > len(header):
            damage.warn(f"{self._path} is damaged: a bit of its header has flipped. Reading on.")
        elif magic != _MAGIC:
            raise Malformed("this is not a log")
        else:
            require_known_format(str(self._path), version, FORMAT)


def _pack(entry: Entry) -> bytes:
    pieces, checksum = codec.with_lengths(codec.encode(entry.tagged())), 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return b"".join([_PREFIX.pack(sum(map(len, pieces)), checksum), *pieces])


def _unpack(data: bytes, checksum: int) -> Entry:
    if zlib.crc32(data) != checksum:
        raise Malformed("a checksum is wrong")
    try:
        kind, body = codec.decode(codec.split(data), max_header_bytes=len(data))
        return _TYPES[kind].model_validate(body)
    except (KeyError, TypeError, ValueError):
        raise Malformed("an entry makes no sense") from None
