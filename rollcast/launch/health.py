"""Decides when a supervised role is restarted, given up on, or taken for frozen."""

from collections import deque

from rollcast.shared.process.lifecycle import describe_exit
from rollcast.shared.protocol.events import Event

MAX_DEATHS_WITHOUT_PROGRESS = 6  # in a row
_MAX_FAILED_STARTS = 2  # errors of its own, from a role that has never worked
FROZEN_SECONDS = 120.0
STARTING_SECONDS = 900.0  # a broker may have a long log to load
_FIRST_DELAY = 0.1


class Health:
    """A role that makes progress between deaths is taken for unlucky, not in a crash loop."""

    def __init__(self) -> None:
        self.deaths_without_progress = 0
        self.has_ever_worked = False
        self.env_failure = ""  # the last, over all restarts
        self.started(0.0)

    def started(self, now: float) -> None:
        self._has_progressed = False
        self._frozen_after = now + STARTING_SECONDS
        self._output: deque[str] = deque(maxlen=5)
        self._error = ""

    def said(self, line: str) -> None:
        self._output.append(line)

    def reported(self, event: Event) -> None:
        if event.kind == "progress":
            self._has_progressed = self.has_ever_worked = True
        elif event.kind == "env_failed":
            self.env_failure = event.headline
        elif event.kind == "error":
            self._error = event.text

    def seen(self, now: float) -> None:
        self._frozen_after = now + FROZEN_SECONDS

    def excuse(self, now: float) -> None:
        """Put off the deadline: the role could not have been seen just now, frozen or not."""
        self._frozen_after = max(self._frozen_after, now + FROZEN_SECONDS)

    def is_frozen(self, now: float) -> bool:
        return now > self._frozen_after

    def died(self, code: int) -> float | None:
        """Seconds to wait before the next start, or None if it is in a crash loop."""
        self.deaths_without_progress = (
            0 if self._has_progressed else self.deaths_without_progress + 1
        )
        limit = (
            _MAX_FAILED_STARTS
            if code > 0 and not self.has_ever_worked
            else MAX_DEATHS_WITHOUT_PROGRESS
        )
        return (
            _FIRST_DELAY * 2.0**self.deaths_without_progress
            if self.deaths_without_progress < limit
            else None
        )

    def last_words(self, code: int) -> str:
        """The error that it ended with, or else how it ended."""
        if code > 0 and self._error:
            return self._error
        return "\n".join([f"It {describe_exit(code)}.", *(self._output if code > 0 else [])])
