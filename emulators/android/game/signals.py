"""Follows a readout through an episode: which readings to believe, and how it is changing."""

from collections import deque
from typing import NamedTuple

from rollcast.emulators.android.game.profile import Readout

_RATE_SECONDS = 0.5  # a whole number of metres changes too coarsely for one step to give a speed
_CONTRADICTIONS = 3


class Reading(NamedTuple):
    value: float | None
    confidence: float


class Tracker:
    """The last reading that was sure and plausible stands until the next."""

    def __init__(self, readout: Readout, period: float, now: float) -> None:
        self._readout = readout
        self._period = period
        self._value = readout.start
        self._believed_at = self._rose_at = self._now = now
        self._change = 0.0
        self._recent: deque[tuple[float, float]] = deque()
        self._has_believed = False
        self._contradictions = 0  # of its `start`
        self.misses = 0  # in a row

    def update(self, reading: Reading, now: float) -> None:
        self._now, self._change = now, 0.0
        value = reading.value if reading.confidence >= self._readout.confidence else None
        if value is not None and not (self._has_believed or self._is_plausible(value)):
            self._contradictions += 1
            if self._contradictions == _CONTRADICTIONS:  # play has been joined in the middle
                self._value = None
                self._recent.clear()
        if value is not None and self._is_plausible(value):
            self._has_believed = True
            if self._recent:  # what an episode starts with is not its doing
                self._change = value - self._recent[-1][1]
            self._value, self._believed_at, self.misses = value, now, 0
            if self._change > 0:
                self._rose_at = now
        else:
            self.misses += 1
        if self._value is not None:
            self._recent.append((now, self._value))
        while len(self._recent) > 2 and now - self._recent[0][0] > _RATE_SECONDS:
            self._recent.popleft()

    def signals(self) -> tuple[float, float, float, float]:
        """Its value, its change in this step, its rate a second, and the seconds since it rose."""
        value = self._value or 0.0
        then, earlier = self._recent[0] if self._recent else (self._now, value)
        rate = (value - earlier) / max(self._now - then, self._period)
        return value, self._change, rate, self._now - self._rose_at

    @property
    def is_known(self) -> bool:
        return self._value is not None

    def _is_plausible(self, value: float) -> bool:
        readout = self._readout
        if self._value is None:
            return True
        seconds = max(self._now - self._believed_at, self._period)
        limit = readout.max_rise if value > self._value else readout.max_fall
        return limit is None or abs(value - self._value) <= limit * seconds
