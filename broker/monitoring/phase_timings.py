"""Adds up one member's phase durations, for its metrics, its profile and how busy it is."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass

from rollcast.shared.records import Role
from rollcast.shared.telemetry.stopwatch import PHASES, Durations, PhaseProfile, is_waiting

_RECENT_REPORTS = 5
_SMOOTHING = 0.25  # the weight of each report in the moving average


@dataclass
class _Spread:
    calls: int = 0
    total: float = 0.0
    shortest: float = math.inf
    longest: float = 0.0
    moving_average: float = 0.0

    def add(self, calls: int, total: float, shortest: float, longest: float) -> None:
        weight = _SMOOTHING if self.calls else 1.0
        self.moving_average += weight * (total / calls - self.moving_average)
        self.calls += calls
        self.total += total
        self.shortest, self.longest = min(self.shortest, shortest), max(self.longest, longest)


class PhaseTimings:
    def __init__(self) -> None:
        # Since the member joined. A phase that is under way counts for as long as it has lasted.
        self.calls: Counter[str] = Counter()
        self.seconds: dict[str, float] = defaultdict(float)
        self._unfinished = ("", 0.0)
        self._marks: deque[tuple[float, float]] = deque(maxlen=_RECENT_REPORTS + 1)
        self._spreads: dict[str, _Spread] = defaultdict(_Spread)
        self._seconds_at_reset: dict[str, float] = {}
        self._is_resetting = False

    def add(self, durations: Durations) -> None:
        """Phases that this release does not know are left out."""
        spent = dict.fromkeys((self._unfinished[0], durations.phase), 0.0)
        for phase, (calls, total, shortest, longest) in durations.ended.items():
            if calls and phase in PHASES:
                spent[phase] = total
                self.calls[phase] += calls
                self._spreads[phase].add(calls, total, shortest, longest)
        spent[self._unfinished[0]] -= self._unfinished[1]
        spent[durations.phase] += durations.elapsed
        self._unfinished = (durations.phase, durations.elapsed)
        for phase in spent.keys() & PHASES:
            self.seconds[phase] += max(0.0, spent[phase])
        self._marks.append((self.waiting_seconds, sum(self.seconds.values())))
        if self._is_resetting:
            self._clear()

    def reset(self) -> None:
        """Restart the profile after the next report, which still has durations from before now."""
        self._clear()
        self._is_resetting = True

    @property
    def waiting_seconds(self) -> float:
        return sum(seconds for phase, seconds in self.seconds.items() if is_waiting(phase))

    @property
    def busy(self) -> float | None:
        """The share of the last few reports' time that was not spent waiting."""
        if not self._marks:
            return None
        waited, total = (b - a for a, b in zip(self._marks[0], self._marks[-1], strict=True))
        return max(0.0, 1 - waited / total) if total > 0 else None

    def profile(self, member: str, role: Role) -> Iterator[PhaseProfile]:
        since = {
            name: own - self._seconds_at_reset.get(name, 0) for name, own in self.seconds.items()
        }
        for phase, spread in self._spreads.items():
            yield PhaseProfile(
                member=member,
                role=role,
                phase=phase,
                calls=spread.calls,
                share=since[phase] / (sum(since.values()) or 1),
                total_seconds=spread.total,
                min_seconds=spread.shortest,
                mean_seconds=spread.total / spread.calls,
                max_seconds=spread.longest,
                moving_average_seconds=spread.moving_average,
            )

    def _clear(self) -> None:
        self._spreads.clear()
        self._seconds_at_reset = dict(self.seconds)
        self._is_resetting = False
