"""Averages what learners report with each bundle, over a few hundred updates at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from rollcast.shared.records import Role
from rollcast.shared.telemetry.metrics import ALGORITHM_METRICS, MAX_OWN_METRICS

UPDATES_PER_POINT = 200

_MAX_NAMES = len(ALGORITHM_METRICS) + MAX_OWN_METRICS  # for each policy


class UpdatePoint(NamedTuple):
    policy: str
    role: Role  # of the learner
    updates: int  # that it has tried so far
    means: dict[str, float]


@dataclass
class _Window:
    start: int
    end: int = 0
    values: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def means(self) -> dict[str, float]:
        return {name: fmean(own) for name, own in self.values.items()}


class UpdateMeans:
    def __init__(self) -> None:
        self._windows: dict[tuple[str, Role], _Window] = {}
        self._names: dict[str, set[str]] = defaultdict(set)
        self._closed: dict[str, dict[str, float]] = defaultdict(dict)  # the latest, by policy

    def add(
        self, policy: str, role: Role, updates: int, metrics: Mapping[str, float]
    ) -> UpdatePoint | None:
        """`updates` is the learner's count after that bundle. Returns a point if one is due."""
        window = self._windows.setdefault((policy, role), _Window(updates))
        window.end, names = updates, self._names[policy]
        for name, value in metrics.items():
            if name in names or len(names) < _MAX_NAMES:
                names.add(name)
                window.values[name].append(value)
        is_due = updates // UPDATES_PER_POINT > window.start // UPDATES_PER_POINT
        return self._close(policy, role) if is_due and window.values else None

    def latest(self, policy: str) -> dict[str, float]:
        windows = (own for (name, _), own in self._windows.items() if name == policy)
        return self._closed[policy] | {k: v for own in windows for k, v in own.means.items()}

    def flush(self) -> Iterator[UpdatePoint]:
        """The last points of a run, of fewer updates."""
        return (self._close(*key) for key, own in list(self._windows.items()) if own.values)

    def _close(self, policy: str, role: Role) -> UpdatePoint:
        window = self._windows[policy, role]
        self._windows[policy, role] = _Window(window.end)
        self._closed[policy] |= window.means
        return UpdatePoint(policy, role, window.end, window.means)
