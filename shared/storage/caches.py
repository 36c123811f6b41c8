"""A record as JSON with a checksum, for reports that a run can do without."""

import json
import zlib
from pathlib import Path
from typing import Any, TypeVar

from rollcast.shared.records import Record
from rollcast.shared.storage.files import write_atomically

Cached = TypeVar("Cached", bound=Record)

_CHECKSUM = "crc32"


def write(path: Path, record: Record) -> None:
    table = record.model_dump(mode="json")
    text = json.dumps(table | {_CHECKSUM: _checksum(table)}, indent=2)
    write_atomically(path, f"{text}\n".encode(), durable=False)


def read(path: Path, kind: type[Cached]) -> Cached | None:
    """None if it is missing or damaged. Earlier releases wrote no checksum."""
    try:
        table = dict(json.loads(path.read_bytes()))
        stored = table.pop(_CHECKSUM, None)
        return kind.model_validate(table) if stored in (None, _checksum(table)) else None
    except (OSError, TypeError, ValueError):
        return None


def _checksum(table: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(table).encode())
