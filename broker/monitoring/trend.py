"""How a run has gone lately: its pace, whether its learners are short of steps, and its ills."""

from collections import deque
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

from rollcast.broker.monitoring.diagnosis import diagnose
from rollcast.broker.monitoring.evidence import evidence_of
from rollcast.broker.run import Run
from rollcast.shared.protocol.status import Diagnosis

_RATE_SECONDS = 10.0
_FORECAST_SECONDS = 2.0, 300.0  # the least and the most work that the time left is judged by
_DIAGNOSIS_SECONDS = 5.0


class Work(NamedTuple):
    """From one mark to the next."""

    until: float  # on a clock that stands while the run does
    seconds: float
    steps: int
    updates: int
    was_starved: bool


class Pace:
    """It counts only the time in which the run was running, so a pause or a wait lowers nothing."""

    def __init__(self) -> None:
        self._work: deque[Work] = deque()
        self._clock = 0.0
        self._last: tuple[float, int, int] | None = None

    def mark(self, now: float, steps: int, updates: int, *, is_starved: bool) -> None:
        if self._last:
            then, earlier_steps, earlier_updates = self._last
            self._clock += now - then
            done = now - then, steps - earlier_steps, updates - earlier_updates
            self._work.append(Work(self._clock, *done, is_starved))
            while self._clock - self._work[0].until > max(_FORECAST_SECONDS):
                self._work.popleft()
        self._last = now, steps, updates

    def stand_still(self) -> None:
        self._last = None

    @property
    def starved(self) -> float:
        """The share of the time for which the learners were short of steps."""
        return fmean([each.was_starved for each in self._lately()] or [True])

    def per_second(self) -> tuple[float, float]:
        """Steps and updates."""
        work = self._lately()
        seconds = max(sum(each.seconds for each in work), 1e-3)
        return sum(w.steps for w in work) / seconds, sum(w.updates for w in work) / seconds

    def seconds_for(self, steps: int) -> float | None:
        """None until learning has begun, since a warm-up is much faster."""
        first = next((each.until for each in self._work if each.updates), self._clock)
        work = [each for each in self._work if each.until > first]
        seconds, done = sum(each.seconds for each in work), sum(each.steps for each in work)
        return steps * seconds / done if done and seconds >= min(_FORECAST_SECONDS) else None

    def _lately(self) -> list[Work]:
        since = self._clock - _RATE_SECONDS
        return list(takewhile(lambda each: each.until > since, reversed(self._work)))


class Trend:
    def __init__(self) -> None:
        self.pace = Pace()
        self._marked = 0.0
        self._diagnoses: list[Diagnosis] = []
        self._diagnosed: object = None  # when

    def mark(self, run: Run, now: float) -> None:
        self._marked, ledger = now, run.ledger
        if run.state != "running":
            self.pace.stand_still()
            return
        updates = sum(counts.progress["critic"].updates for counts in ledger.policies.values())
        is_starved = all(feed.source.is_starved for feed in run.feeds.values())
        self.pace.mark(now, ledger.env_steps, updates, is_starved=is_starved)

    def diagnoses(self, run: Run) -> list[Diagnosis]:
        """They take a pass over replay, so they are made every few seconds, and at the end."""
        when = self._marked // _DIAGNOSIS_SECONDS, run.outcome
        if when != self._diagnosed:
            found = (diagnose(policy, evidence_of(run, policy)) for policy in run.feeds)
            self._diagnosed, self._diagnoses = when, [each for own in found for each in own]
        return self._diagnoses
