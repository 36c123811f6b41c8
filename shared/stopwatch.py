"""Times the phases of a role's work. The role is always in exactly one, so their times add up."""

import threading
from time import perf_counter
from typing import Annotated, Any, Literal, get_args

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

Seconds = Annotated[float, Field(ge=0, le=1e12)]


def is_waiting(phase: str) -> bool:
    return phase.startswith("wait_")


class Laps(Record):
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


class Profile(Record):
    phases: list[PhaseProfile] = []  # the slowest first


class Stopwatch:
    """One thread enters phases, and another may take the laps."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ended: dict[str, Any] = {}  # as in Laps, but as lists
        self._phase: Phase = "wait_for_start"
        self._since = perf_counter()

    def enter(self, phase: Phase) -> None:
        """End the phase that is under way, and begin this one."""
        with self._lock:
            now = perf_counter()
            seconds = now - self._since
            if lap := self._ended.get(self._phase):
                lap[0] += 1
                lap[1] += seconds
                if seconds < lap[2]:
                    lap[2] = seconds
                elif seconds > lap[3]:
                    lap[3] = seconds
            else:
                self._ended[self._phase] = [1, seconds, seconds, seconds]
            self._phase, self._since = phase, now

    def take(self) -> Laps:
        with self._lock:
            ended, self._ended = self._ended, {}
            return Laps(ended=ended, phase=self._phase, elapsed=perf_counter() - self._since)
