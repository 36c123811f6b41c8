"""A run's events on disk, as lines of JSON. Its broker and its launcher both add to them."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from rollcast.shared.protocol.events import FOR_A_LAUNCHER, Event

MAX_FILE_BYTES = 1 << 20
MAX_EVENTS = 200  # that are read back
_WARNING_SHARE = 0.25  # of those that are asked for, at most


class EventLog:
    """Plain warnings have a file of their own, so that one which repeats crowds nothing out."""

    def __init__(self, folder: Path) -> None:
        self._notable = _EventFile(folder / "events.jsonl")
        self._warnings = _EventFile(folder / "warnings.jsonl")
        self.paths = self._notable.path, self._warnings.path

    def append(self, event: Event) -> None:
        if event.kind not in FOR_A_LAUNCHER:
            (self._warnings if event.kind == "warning" else self._notable).append(event)

    def notable(self) -> list[Event]:
        """The newest first."""
        return self._notable.latest()

    def latest(self, count: int = MAX_EVENTS) -> list[Event]:
        """The newest first."""
        warnings = self._warnings.latest()[: int(_WARNING_SHARE * count)]
        return newest_first(reversed([*self.notable()[:count], *warnings]))[:count]


class _EventFile:
    """When it is full it replaces the one before it, so the two stay within a bound."""

    def __init__(self, path: Path) -> None:
        self.path, self._older = path, path.with_name(f"{path.name}.1")
        self._read: tuple[object, list[Event]] = None, []  # with the files as they then were

    def append(self, event: Event) -> None:
        """No run fails for the sake of an event."""
        with contextlib.suppress(OSError), self.path.open("ab+", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * is_torn + event.shortened().model_dump_json().encode() + b"\n")
            if size > MAX_FILE_BYTES:
                self.path.replace(self._older)

    def latest(self) -> list[Event]:
        """Damaged lines are passed over."""
        stamp = [_stamp_of(path) for path in (self._older, self.path)]
        if stamp != self._read[0]:
            lines = _last_lines(self.path, MAX_EVENTS)
            lines = _last_lines(self._older, MAX_EVENTS - len(lines)) + lines
            self._read = stamp, newest_first(filter(None, map(_parsed, lines)))
        return self._read[1]


def newest_first(events: Iterable[Event]) -> list[Event]:
    """Of those with the same time, the last that is given."""
    return sorted(events, key=lambda event: event.time)[::-1][:MAX_EVENTS]


def _stamp_of(path: Path) -> object:
    with contextlib.suppress(OSError):
        stat = path.stat()
        return stat.st_mtime_ns, stat.st_size
    return None


def _last_lines(path: Path, count: int) -> list[bytes]:
    with contextlib.suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1024 * count))
        return file.read().splitlines()[-count:]
    return []


def _parsed(line: bytes) -> Event | None:
    try:
        return Event.model_validate_json(line).shortened()
    except ValidationError:
        return None
