"""A run's past, from its directory: curves, and the records that were set on the way."""

import contextlib
import math
import threading
from collections import deque
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from rollcast.broker.storage.tables import has_return
from rollcast.dashboard.tail import Tail
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.events import Event
from rollcast.shared.records import Record
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.event_log import newest_first
from rollcast.shared.telemetry.metrics import PLOTTED

_MAX_POINTS = 240
_MAX_CURVES = 200

Kind = Literal["return", "evaluation", "figure", "update"]
Point = tuple[int, int, float, float]  # steps, count, mean and best

_RECORDS: dict[Kind, int] = {"return": 5, "evaluation": 5, "figure": 1, "update": 0}  # the latest


class Series(Record):
    """Each point stands for some episodes in a row."""

    kind: Kind
    name: str
    policy: str
    steps: list[int]
    mean: list[float]
    best: list[float]  # so far


class History(Record):
    """`GET /api/history`."""

    run_id: str | None = None
    series: list[Series] = []
    events: list[Event] = []  # the newest first


class Curve:
    """However many values it is given, it keeps a bounded number of points."""

    def __init__(self, records: int) -> None:
        self._points: list[Point] = []
        self._width = 1
        self.best = -math.inf
        self.records: deque[tuple[str, float]] = deque(maxlen=records)  # with when they were set

    def add(self, steps: int, value: float, when: str) -> None:
        if value > self.best:
            if self._points:
                self.records.append((when, value))
            self.best = value
        point, points = (steps, 1, value, self.best), self._points
        if points and (points[-1][1] < self._width or points[-1][0] == steps):
            points[-1] = _joined(points[-1], point)
            return
        if len(points) == _MAX_POINTS:
            points[:], self._width = map(_joined, points[::2], points[1::2]), 2 * self._width
        points.append(point)

    def series(self, kind: Kind, name: str, policy: str) -> Series:
        steps, _, mean, best = zip(*self._points, strict=True)
        return Series(
            kind=kind, name=name, policy=policy, steps=list(steps), mean=list(mean), best=list(best)
        )


def _joined(one: Point, other: Point) -> Point:
    count = one[1] + other[1]
    return other[0], count, one[2] * (one[1] / count) + other[2] * (other[1] / count), other[3]


class HistoryReader:
    """Reads a run's history from its directory. Each read parses only what is new."""

    def __init__(self, directory: RunDirectory) -> None:
        self._directory = directory
        self._lock = threading.Lock()
        self._follow(None)

    def read(self) -> History:
        with self._lock, contextlib.suppress(FileNotFoundError, UserError):
            if (run_id := self._directory.identity().run_id) != self._run_id:
                self._follow(run_id)
            episodes, evaluations, updates = self._tails
            if episodes.is_rewritten():
                self._forget("return", "figure")
            if evaluations.is_rewritten():
                self._forget("evaluation")
            if updates.is_rewritten():
                self._forget("update")
            self._take_in(episodes.new_rows(), evaluations.new_rows())
            for row in updates.new_rows():
                for column, title in PLOTTED.items():
                    self._add("update", title, row, column)
            events = [*self._records(), *reversed(self._directory.events.latest())]
            series = [curve.series(*key) for key, curve in self._curves.items()]
            if self._directory.identity().run_id == run_id:  # or another has just taken its place
                return History(run_id=run_id, series=series, events=newest_first(events))
        return History()

    def _follow(self, run_id: str | None) -> None:
        directory, self._run_id = self._directory, run_id
        self._tails = Tail(directory.episodes), Tail(directory.evaluations), Tail(directory.updates)
        self._curves: dict[tuple[Kind, str, str], Curve] = {}

    def _forget(self, *kinds: Kind) -> None:
        self._curves = {key: own for key, own in self._curves.items() if key[0] not in kinds}

    def _take_in(
        self, episodes: Iterable[dict[str, str]], evaluations: Iterable[dict[str, str]]
    ) -> None:
        for row in episodes:
            if has_return(row):
                self._add("return", "return", row, "return")
                for column in row:
                    if column.startswith("info."):
                        self._add("figure", column.removeprefix("info."), row, column)
        for row in filter(has_return, evaluations):
            self._add("evaluation", "evaluation", row, "mean_return")

    def _add(self, kind: Kind, name: str, row: dict[str, str], column: str) -> None:
        try:
            key, value = (kind, name, row["policy"]), float(row[column])
            steps, when = int(row["env_steps"]), row["time"]
        except (KeyError, ValueError):  # an empty cell, or one that somebody has edited
            return
        has_room = key in self._curves or kind != "figure" or len(self._curves) < _MAX_CURVES
        if has_room and math.isfinite(value):
            if key not in self._curves:
                self._curves[key] = Curve(_RECORDS[kind])
            self._curves[key].add(steps, value, when)

    def _records(self) -> Iterable[Event]:
        has_several = len({policy for _, _, policy in self._curves}) > 1
        for (_, name, policy), curve in self._curves.items():
            what = f"{name} of {policy}" if has_several else name
            for when, value in curve.records:
                with contextlib.suppress(ValueError):
                    yield Event(
                        time=datetime.fromisoformat(when).timestamp(),
                        kind="record",
                        source="broker",
                        text=f"Highest {what[:200]} so far: {value:.5g}",
                    )
