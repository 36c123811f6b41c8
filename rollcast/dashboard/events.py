"""What has happened in a run that a person would want to know, from its logs and saved frames."""

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

from rollcast.shared.records import Record

_TAIL_BYTES = 32 << 10
_MAX_TEXT = 300
_LINE = re.compile(r"(?:(\S+) \| )?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) (INFO|WARNING|ERROR) (.*)")
_NEWS = re.compile(r"Told to |Recorded |Listening on |The run has |.* (is gone|has gone silent)\.$")
_RESTART = re.compile(r"[Rr]estart|Replacing the environment|is gone|has gone silent|Took up")
_LISTENING = re.compile(r"^Listening on .* at (\d+) of \d+ steps\.$")
_FRAME = re.compile(r"\d{8}-\d{6}-(.*)-unreadable-(.*)")


class Event(Record):
    time: float  # since the epoch
    kind: Literal["record", "restart", "unreadable", "parked", "warning", "note"]
    text: str


def event_of(time: float, level: str, text: str) -> Event:
    text = text[:_MAX_TEXT]
    if "is parked" in text:
        return Event(time=time, kind="parked", text=text)
    if _RESTART.search(text):
        return Event(time=time, kind="restart", text=text)
    return Event(time=time, kind="note" if level == "INFO" else "warning", text=text)


class LogEvents:
    """A log is read again only once it has changed, and then only its end."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[Path, tuple[int, list[Event]]] = {}

    def read(self) -> Iterator[Event]:
        known, self._known = self._known, {}
        for path in self._folder.glob("*.log"):
            with contextlib.suppress(OSError):  # it may have been rotated
                changed = path.stat().st_mtime_ns
                is_same = path in known and known[path][0] == changed
                self._known[path] = known[path] if is_same else (changed, list(_events_in(path)))
                yield from self._known[path][1]


def _events_in(path: Path) -> Iterator[Event]:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - _TAIL_BYTES))
        lines = file.read().decode(errors="replace").splitlines()
    for found in filter(None, map(_LINE.fullmatch, lines)):
        speaker, when, level, text = found.groups()
        is_echo = path.stem == "console" and speaker != "launcher"
        if not is_echo and (level != "INFO" or (path.stem == "broker" and _NEWS.match(text))):
            with contextlib.suppress(ValueError):
                time = datetime.fromisoformat(when).timestamp()
                text = _LISTENING.sub(_started, text)
                yield event_of(time, level, f"{speaker or path.stem}: {text}")


def _started(found: re.Match[str]) -> str:
    return f"Took up the run at step {int(found[1]):,}." if int(found[1]) else "Began the run."


def frame_events(folder: Path) -> Iterator[Event]:
    for path in folder.glob("unreadable/*.png"):
        with contextlib.suppress(OSError):
            if found := _FRAME.fullmatch(path.stem):
                text = f"{found[1]}: its {found[2]} could not be read. See frames/unreadable."
                yield Event(time=path.stat().st_mtime, kind="unreadable", text=text)
