"""Times the phases of a role's work. The role is always in exactly one, so their times add up."""

import math
import threading
from collections import defaultdict
from itertools import pairwise
from time import perf_counter
from typing import Annotated, Literal, get_args

from pydantic import Field

from rollcast.shared.records import Count, Name, Record, Role

Phase = Literal[
    "wait_for_start",
    # Actors and evaluators
    "wait_for_broker",
    "wait_for_credit",
    "wait_while_paused",
    "fetch_weights",
    "act",
    "step_env",
    "record",
    # Learners
    "wait_for_bundle",
    "load_bundle",
    "train_critic",
    "train_policy",
    "export_weights",
    # The broker
    "wait_for_message",
    "answer",
    "store_chunk",
    "store_report",
    "sample",
    "checkpoint",
    "housekeeping",
]
PHASES: tuple[Phase, ...] = get_args(Phase)

REPORT_SECONDS = 2.0  # not with every heartbeat, which would cost more than the timing does
_MAX_MARKS = 10_000

Seconds = Annotated[float, Field(ge=0, le=1e12)]


def is_waiting(phase: str) -> bool:
    return phase.startswith("wait_")


class Durations(Record):
    """The phases that have ended since the last report, and the one that is under way."""

    ended: dict[Name, tuple[Count, Seconds, Seconds, Seconds]] = Field(max_length=64)
    """How often each ran, and its total, shortest and longest time."""
    phase: Name
    elapsed: Seconds


class PhaseProfile(Record):
    """One row of `rollcast profile`."""

    member: str
    role: Role
    phase: str
    calls: int
    share: float  # of the member's time
    total_seconds: float
    min_seconds: float
    mean_seconds: float
    max_seconds: float
    moving_average_seconds: float


class TimingProfile(Record):
    phases: list[PhaseProfile] = []  # the slowest first


class Stopwatch:
    """One thread enters phases, and another may take the durations.

    Entering only notes the time. The sums are done in bulk, where they cost a fraction as much.
    """

    def __init__(self) -> None:
        self._marks: list[tuple[Phase, float]] = [("wait_for_start", perf_counter())]
        self._ended: dict[str, tuple[int, float, float, float]] = {}
        self._lock = threading.Lock()

    def enter(self, phase: Phase) -> None:
        """End the phase that is under way, and begin this one."""
        self._marks.append((phase, perf_counter()))
        if len(self._marks) > _MAX_MARKS:  # nobody is taking them
            with self._lock:
                self._add_up()

    def take(self) -> Durations:
        with self._lock:
            phase, since = self._add_up()
            ended, self._ended = self._ended, {}
        return Durations(ended=ended, phase=phase, elapsed=perf_counter() - since)

    def _add_up(self) -> tuple[Phase, float]:
        """Returns the last mark, which stays."""
        marks = self._marks[:]
        del self._marks[: len(marks) - 1]
        durations = defaultdict(list)
        for (phase, start), (_, end) in pairwise(marks):
            durations[phase].append(end - start)
        for phase, own in durations.items():
            calls, total, shortest, longest = self._ended.get(phase, (0, 0.0, math.inf, 0.0))
            self._ended[phase] = (
                calls + len(own),
                total + sum(own),
                min(shortest, *own),
                max(longest, *own),
            )
        return marks[-1]
