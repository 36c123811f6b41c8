"""Tells a sound `.npz` file from a damaged one, and keeps a note in it beside the arrays."""

import io
import re
import struct
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rollcast.shared.errors import UserError

_END_RECORD = b"PK\x05\x06"
_MAX_TAIL = 22 + 0xFFFF  # that record, and the longest comment
_UNCOUNTED = 0xFFFF
_NOTE = re.compile(rb"rollcast (\w{8}) (.*)", re.DOTALL)


class NpzContents(NamedTuple):
    size: int  # of the arrays; the counting stops once it is over the limit
    note: bytes | None


def with_note(data: bytes, note: bytes) -> bytes:
    """As the zip file's comment, which NumPy passes over and zip's checksums do not cover."""
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = b"rollcast %08x %s" % (zlib.crc32(note), note)
    return file.getvalue()


def verify(path: Path, max_size: int) -> NpzContents:
    """NumPy checks only the arrays that it is asked for, and parses each before its checksum."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            count = len(archive.infolist())
            if not count or _declared_count(file) not in (count, _UNCOUNTED):
                raise zipfile.BadZipFile("its list of arrays is incomplete")
            return NpzContents(_size_of(archive, max_size), _note_in(archive))
    except Exception as error:  # zipfile and its decompressors have no common class of error
        raise UserError(
            f"Cannot read {path}: it is damaged, or no .npz file ({error!s:.200}). "
            "Restore it from a copy, or take it out of the folder."
        ) from None


def _declared_count(file: BinaryIO) -> int:
    """zipfile ignores it, though one wrong length in its list can hide the entries after that."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - _MAX_TAIL))
    count: int = struct.unpack_from("<H", file.read().rpartition(_END_RECORD)[2], 6)[0]
    return count


def _size_of(archive: zipfile.ZipFile, limit: int) -> int:
    size = 0
    for member in archive.infolist():
        with archive.open(member) as content:  # which checks its name, and at its end its checksum
            while size <= limit and (chunk := content.read(1 << 20)):
                size += len(chunk)
    return size


def _note_in(archive: zipfile.ZipFile) -> bytes | None:
    if not (found := _NOTE.fullmatch(archive.comment)):
        return None
    if found[1] != b"%08x" % zlib.crc32(found[2]):
        raise zipfile.BadZipFile("its comment fails its checksum")
    return found[2]
