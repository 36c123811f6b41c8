"""The run's counts, and the entries of the log from which they are rebuilt."""

from typing import Annotated

import numpy as np
from pydantic import Field

from rollcast.shared.data.bundle import MAX_AHEAD
from rollcast.shared.data.rows import Chunk
from rollcast.shared.data.statistics import Measurements
from rollcast.shared.protocol.league import MAX_RECENT_GAMES, Result
from rollcast.shared.protocol.status import Evaluation, RandomReturn
from rollcast.shared.protocol.tagged import Tagged
from rollcast.shared.records import MAX_COUNT, PARTS, Array, Count, PartName, Record, stored_as

MAX_SESSIONS = 16_384  # actor processes whose last chunk is remembered


class Progress(Record):
    """How far one part of the algorithm has got."""

    bundle: Count = 0
    batches: Count = 0
    updates: Count = 0
    skipped: Count = 0  # updates
    cursor: Count = 0  # the first row that a queue has yet to give it


class PolicyCounts(Measurements):
    rows: Count = 0
    transitions: Count = 0
    progress: dict[PartName, Progress] = Field(
        default_factory=lambda: {part: Progress() for part in PARTS}
    )

    @property
    def weights_version(self) -> int:
        """The last bundle of the last part, which is the one that publishes."""
        *_, publisher = self.progress.values()
        return publisher.bundle

    def include(self, rows: Array) -> None:
        self.rows += len(rows)
        self.transitions += int(np.count_nonzero(rows["step"]))


class RateLimiterState(Record):
    """What a rate limiter needs, besides the counts, to go on where it was."""

    ratio: float
    warmup: int
    skipped: Annotated[float, stored_as("forgiven")]


class Plateau(Record):
    """A policy's highest evaluation, and how many have come since."""

    highest: float
    evaluations: Count = 0


class Tally(Tagged, tag="Tally"):
    """An entry: the small counts that follow from no other entry, written whole on a change."""

    duplicates: Count = 0
    orphans: Count = 0  # steps that arrived without the observation before them
    rejected: Count = 0
    starts: dict[str, Count] = {}  # by role
    restarts: dict[str, Count] = {}
    peaks: dict[str, Count] = {}  # the most that each role has had at once
    paused: bool = False
    has_checkpoint: bool | None = None  # earlier releases did not say
    rate_limiters: Annotated[dict[str, RateLimiterState], stored_as("paces")] = {}
    evaluations: dict[str, Evaluation] = {}
    reached: float | None = None  # the highest return that all policies have had at one time
    plateaus: dict[str, Plateau] = {}
    random_returns: dict[str, RandomReturn] = {}
    spent_seconds: float = 0.0  # the longest `stop.seconds` that has run out

    def count_start(self, role: str, present: int) -> None:
        """It is a restart if the role, which has `present` other processes, has had more."""
        self.starts[role] = self.starts.get(role, 0) + 1
        if present < self.peaks.get(role, 0):
            self.restarts[role] = self.restarts.get(role, 0) + 1
        else:
            self.peaks[role] = present + 1


class Appended(Tagged, tag="Appended"):
    """An entry: one acknowledged chunk."""

    session: str
    sequence: Count
    seconds: float
    steps: Count
    episodes: Count
    dropped: Count
    rows: dict[str, Array]
    corrections: dict[str, Array] = {}
    results: list[Result] = []  # of the games that had a stage

    @classmethod
    def of(cls, session: str, chunk: Chunk, seconds: float, results: list[Result]) -> "Appended":
        return cls(
            session=session,
            sequence=chunk.sequence,
            seconds=seconds,
            steps=chunk.steps,
            episodes=len(chunk.episodes),
            dropped=chunk.dropped,
            rows=chunk.rows,
            corrections=chunk.corrections,
            results=results,
        )


class Learned(Tagged, tag="Learned"):
    """An entry: one part has finished a bundle."""

    policy: str
    part: Annotated[PartName, stored_as("half")]
    progress: Progress


class Ledger(Tagged, tag="Ledger"):
    """The entry that opens each segment, so that trimming the earlier ones loses no count."""

    env_steps: Count = 0
    episodes: Count = 0
    dropped: Count = 0
    seconds: float = 0.0  # for which a broker had been up when the last chunk came
    sessions: dict[str, tuple[Count, Count]] = {}  # last sequence and drops; least recent first
    parts: tuple[PartName, ...] = PARTS  # of the algorithm
    policies: dict[str, PolicyCounts] = {}
    wins: dict[str, list[bool]] = {}  # of each stage's latest games
    tally: Tally = Field(default_factory=Tally)
    oldest_segment: Count | None = None  # that trimming has left; earlier releases did not say

    @property
    def weights_version(self) -> int:
        return max((each.weights_version for each in self.policies.values()), default=0)

    @property
    def has_checkpoint(self) -> bool:
        """Whether one has been written. The first is, once every part has finished one bundle."""
        if self.tally.has_checkpoint is not None:
            return self.tally.has_checkpoint
        bundles = (own.bundle for each in self.policies.values() for own in each.progress.values())
        return min(bundles, default=0) > MAX_AHEAD

    def has(self, session: str, sequence: int) -> bool:
        return sequence <= self.sessions.get(session, (0, 0))[0]

    def counts(self, policy: str) -> PolicyCounts:
        if policy not in self.policies:
            self.policies[policy] = PolicyCounts(progress={part: Progress() for part in self.parts})
        return self.policies[policy]

    def set_parts(self, parts: tuple[PartName, ...]) -> None:
        """They can differ from the stored ones only in a run that has not begun."""
        self.parts = parts
        for counts in self.policies.values():
            counts.progress = {part: counts.progress.get(part, Progress()) for part in parts}

    def apply(self, entry: "Appended | Learned | Tally") -> None:
        """Everything but an Appended entry's rows, which need the spec."""
        if isinstance(entry, Tally):
            self.tally = entry
        elif isinstance(entry, Learned):
            self.counts(entry.policy).progress[entry.part] = entry.progress
        else:
            _, dropped_before = self.sessions.pop(entry.session, (0, 0))
            self.sessions[entry.session] = (entry.sequence, max(dropped_before, entry.dropped))
            if len(self.sessions) > MAX_SESSIONS:
                del self.sessions[next(iter(self.sessions))]
            self.dropped = min(MAX_COUNT, self.dropped + max(0, entry.dropped - dropped_before))
            self.env_steps += entry.steps
            self.episodes += entry.episodes
            self.seconds = entry.seconds
            for result in entry.results:
                recent = self.wins.setdefault(str(result.stage), [])
                recent.append(result.is_won)
                del recent[:-MAX_RECENT_GAMES]


Entry = Ledger | Appended | Learned | Tally
