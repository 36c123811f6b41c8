"""Makes any text safe to print: it cannot steer a terminal, and every encoding can hold it."""

import contextlib
import errno
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

# Controls but for tab and newline, the marks that break or reorder a line, and lone surrogates.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NOT_ASCII = re.compile(r"[^\x00-\x7e]")
_IN_ASCII = {"±": "+/-", "µ": "u", "×": "x", "·": "-", "…": "..."}


def escape_controls(text: str) -> str:
    """Lines stay lines. Any other control character is spelt out, as JSON does."""
    return _CONTROL.sub(_escaped, re.sub(r"\r\n?", "\n", text))


def for_stream(text: str, encoding: str | None) -> str:
    def encodable(match: re.Match[str]) -> str:
        can_hold = match[0].encode(encoding or "utf-8", "ignore")
        return match[0] if can_hold else _IN_ASCII.get(match[0], _escaped(match))

    return _NOT_ASCII.sub(encodable, escape_controls(text))


def ascii_json(text: str) -> str:
    """The same JSON, in a form that reaches any stream unchanged."""
    return _NOT_ASCII.sub(_escaped, text)


def _escaped(match: re.Match[str]) -> str:
    return json.dumps(match[0])[1:-1]


class _GuardedStream:
    def __init__(self, stream: TextIO) -> None:
        self.unguarded = stream

    def write(self, text: str) -> int:
        self.unguarded.write(for_stream(text, self.unguarded.encoding))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


class Expendable:
    """A stream whose terminal or pipe may go away. What is written from then on is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._dropped_if_gone():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._dropped_if_gone():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _dropped_if_gone(self) -> Iterator[None]:
        """Or what is left in its buffer would fail the process as it exits."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.EIO, errno.EPIPE):
                with contextlib.suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), self._stream.fileno())


def guard_streams() -> None:
    """For the rest of this process, so that users' prints and a last traceback are covered too."""
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):  # a closed one is None
            setattr(sys, name, _GuardedStream(unguarded(stream)))


def unguarded(stream: TextIO) -> TextIO:
    """For a display that writes escape codes of its own."""
    return stream.unguarded if isinstance(stream, _GuardedStream) else stream
