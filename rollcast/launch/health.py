"""Decides when a supervised role is restarted, given up on, or taken for frozen."""

import re
from collections import deque

from rollcast.shared.lifecycle import describe_exit

MAX_FRUITLESS_LIVES = 6  # in a row
FROZEN_SECONDS = 120.0
_FIRST_DELAY = 0.1
_ERROR = re.compile(r"^(?:\S+ \S+ ERROR|Error:) ")


class Health:
    """A role that makes progress between deaths is unlucky, not in a crash loop."""

    def __init__(self) -> None:
        self._fruitless = 0
        self.born()

    def born(self) -> None:
        self._first_work: int | None = None
        self._has_progressed = False
        self._last_seen: float | None = None
        self._output: deque[str] = deque(maxlen=40)

    def said(self, line: str) -> None:
        self._output.append(line)

    def seen(self, work: int, now: float, *, counts_from_zero: bool = True) -> None:
        if self._first_work is None:
            self._first_work = 0 if counts_from_zero else work
        self._has_progressed |= work > self._first_work
        self._last_seen = now

    def excuse(self, now: float) -> None:
        """Nobody could have seen it just now, so its absence says nothing."""
        if self._last_seen is not None:
            self._last_seen = now

    def is_frozen(self, now: float) -> bool:
        return self._last_seen is not None and now - self._last_seen > FROZEN_SECONDS

    def died(self) -> float | None:
        """Seconds to wait before the next start, or None if it is in a crash loop."""
        self._fruitless = 0 if self._has_progressed else self._fruitless + 1
        return (
            _FIRST_DELAY * 2.0**self._fruitless if self._fruitless < MAX_FRUITLESS_LIVES else None
        )

    def last_words(self, code: int) -> str:
        """The error that it ended with, or else how it ended."""
        lines = list(self._output)
        starts = [index for index, line in enumerate(lines) if _ERROR.match(line)]
        if code > 0 and starts:
            return _ERROR.sub("", "\n".join(lines[starts[-1] :]))
        return "\n".join([f"It {describe_exit(code)}.", *(lines[-5:] if code > 0 else [])])
