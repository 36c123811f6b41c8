"""Makes events where things happen: of each warning, and of each log call that names a kind."""

import contextlib
import logging
import os
from collections import deque
from collections.abc import Callable, Iterator

from pydantic import ValidationError

from rollcast.shared.process import variables
from rollcast.shared.protocol.events import MAX_TEXT, Event, EventKind

_KIND = "event_kind"
_MAX_HELD = 200
_SEPARATOR = "\x1e"  # before JSON, as in RFC 7464. No printed text has it, since that is escaped.
_WITH_TRACEBACK = logging.Formatter()


def event(kind: EventKind) -> dict[str, EventKind]:
    """For a log call's `extra`."""
    return {_KIND: kind}


def error_record(error: Exception) -> logging.LogRecord:
    """For a handler that is to have an error which is reported by other means."""
    return logging.LogRecord("rollcast", logging.ERROR, "", 0, str(error) or repr(error), (), None)


def event_of(record: logging.LogRecord, source: str) -> Event | None:
    is_trouble = record.levelno >= logging.WARNING
    unnamed: EventKind = "error" if record.levelno >= logging.ERROR else "warning"
    if not (is_trouble or hasattr(record, _KIND)):
        return None
    return Event(
        time=record.created,
        kind=getattr(record, _KIND, unnamed),
        source=source,
        text=_bounded(_WITH_TRACEBACK.format(record)),
        is_trouble=is_trouble,
    )


def _bounded(text: str) -> str:
    """A traceback's end says most."""
    text, half = text.encode(errors="replace").decode(), MAX_TEXT // 2
    return text if len(text) <= MAX_TEXT else f"{text[: half - 1]}…{text[-half:]}"


class EventRecorder(logging.Handler):
    """It holds the newest events until they are taken, or until it has somewhere to send them."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source
        self.held: deque[Event] = deque(maxlen=_MAX_HELD)
        self._send: Callable[[Event], object] = self.held.append

    @contextlib.contextmanager
    def listening(self, logger: logging.Logger) -> Iterator["EventRecorder"]:
        logger.addHandler(self)
        try:
            yield self
        finally:
            logger.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if found := event_of(record, self._source):
            self._send(found)

    def take(self, most: int = _MAX_HELD) -> list[Event]:
        return [self.held.popleft() for _ in range(min(most, len(self.held)))]

    def send_to(self, send: Callable[[Event], object]) -> None:
        self._send = send
        for each in self.take():
            send(each)


class ToLauncher(logging.Handler):
    """If a launcher reads this process's output, it gets each event there, as a line of JSON."""

    def emit(self, record: logging.LogRecord) -> None:
        if variables.HAS_LAUNCHER in os.environ and (found := event_of(record, "role")):
            with contextlib.suppress(OSError):
                os.write(2, f"{_SEPARATOR}{found.model_dump_json()}\n".encode())


def split_output(line: str) -> tuple[str, Event | None]:
    """A line of a role's output, as what it has printed and the event that follows, if any."""
    printed, separator, rest = line.partition(_SEPARATOR)
    try:
        return printed, Event.model_validate_json(rest) if separator else None
    except ValidationError:
        return line, None
