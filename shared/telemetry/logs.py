"""Logging: its format, a bound on repeated warnings, and files that stay under a size cap."""

import functools
import logging
import logging.handlers
import re
import sys
import time
from collections import deque
from pathlib import Path

from rollcast.shared.protocol.events import EventKind
from rollcast.shared.records import printable
from rollcast.shared.telemetry.events import ToLauncher, event
from rollcast.shared.telemetry.terminal import escape_controls

MAX_FILE_BYTES = 2 << 20
OLD_FILES = 2


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """A log file, too, ends up on a terminal."""
        return escape_controls(super().format(record))


FORMAT = _Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
ROOT = logging.getLogger("rollcast")


@functools.cache
def note_progress() -> None:
    """Say, once, that this process's work has reached the run. A supervisor listens for it."""
    ROOT.info("At work.", extra=event("progress"))


def log_to_stderr() -> None:
    logging.raiseExceptions = False  # a full disk must not bury its own message in tracebacks
    ROOT.setLevel(logging.INFO)
    ROOT.propagate = False
    attach(logging.StreamHandler(sys.stderr))
    ROOT.addHandler(ToLauncher())


def attach(handler: logging.Handler) -> None:
    handler.setFormatter(FORMAT)
    ROOT.addHandler(handler)


class LogFile(logging.handlers.RotatingFileHandler):
    """A rotating file that also takes lines which another process has formatted."""

    def __init__(self, folder: Path, name: str) -> None:
        # A name may come from a peer. It must stay one plain file name in this folder.
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        super().__init__(
            folder / f"{stem}.log",
            maxBytes=MAX_FILE_BYTES,
            backupCount=OLD_FILES,
            encoding="utf-8",
            delay=True,
        )

    def write(self, text: str) -> None:
        lines = "\n  ".join(printable(line, len(line)) for line in text.split("\n"))
        self.emit(logging.makeLogRecord({"msg": lines}))


class Backlog(logging.Handler):
    """The newest lines that have not yet gone to the broker, which has the disk."""

    def __init__(self, max_lines: int, max_length: int) -> None:
        super().__init__()
        self._lines: deque[str] = deque(maxlen=max_lines)
        self._max_length = max_length

    def emit(self, record: logging.LogRecord) -> None:
        line = self.format(record).encode(errors="replace").decode()
        self._lines.append(line[: self._max_length])

    def take(self) -> list[str]:
        return [self._lines.popleft() for _ in range(len(self._lines))]


class Throttle:
    """Lets a warning through once in a while, and then says how many were held back."""

    def __init__(
        self, log: logging.Logger, seconds: float = 10.0, kind: EventKind = "warning"
    ) -> None:
        self._log, self._kind = log, kind
        self._seconds = seconds
        self._quiet_until = -float("inf")
        self._held = 0

    def warn(self, message: str, now: float | None = None) -> None:
        now = time.monotonic() if now is None else now
        if now < self._quiet_until:
            self._held += 1
            return
        held = f" ({self._held} more before)" if self._held else ""
        self._log.warning("%s%s", message, held, extra=event(self._kind))
        self._quiet_until, self._held = now + self._seconds, 0
