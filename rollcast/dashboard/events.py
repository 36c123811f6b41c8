"""What has happened in a run that a person would want to know, from its logs and saved frames."""

import contextlib
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from rollcast.shared.records import Record

MAX_EVENTS = 200  # from each source, and on the page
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


@dataclass
class _Log:
    inode: int = 0
    offset: int = 0
    events: deque[Event] = field(default_factory=lambda: deque(maxlen=MAX_EVENTS))


class LogEvents:
    """Each line is read once, and its event outlasts the log's rotation."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._logs: defaultdict[Path, _Log] = defaultdict(_Log)

    def read(self) -> Iterator[Event]:
        for path in self._folder.glob("*.log"):
            known = self._logs[path]
            with contextlib.suppress(OSError), path.open("rb") as file:
                now = os.fstat(file.fileno())
                if now.st_ino != known.inode or now.st_size < known.offset:
                    known.inode, known.offset = now.st_ino, 0
                file.seek(known.offset)
                whole, newline, _ = file.read().rpartition(b"\n")
                known.offset += len(whole + newline)
                known.events.extend(_events_in(path, whole.decode(errors="replace").splitlines()))
            yield from known.events


def _events_in(path: Path, lines: list[str]) -> Iterator[Event]:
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
