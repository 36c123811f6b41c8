"""Plays a fixed number of whole games, for the evaluator and for `rollcast eval`."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from rollcast.actors.match import Match
from rollcast.actors.measure import Measure
from rollcast.actors.policies import Policy
from rollcast.actors.rollout import Cast, Rollout, Sink
from rollcast.emulators.pool import Pool
from rollcast.emulators.simulator_pool import MAX_FAILURES, KeepsFailing, SimulatorPool
from rollcast.shared.errors import RunFailed
from rollcast.shared.stopwatch import Stopwatch

MAX_INTERRUPTIONS = 20  # in a row, for each game that is played at once


class Scoreboard(Sink):
    """It counts the first games to begin, since the first to end are the short ones.

    One that is cut short is no score, and leaves its turn to the next that begins anywhere.
    """

    def __init__(self, places: int, games: int, max_steps: int) -> None:
        self._games, self._max_steps = games, max_steps
        self._interruptions, self._max_interruptions = 0, MAX_INTERRUPTIONS * places
        self._counting: set[int] = set()  # places
        self.matches: list[Match] = []

    def begun(self, match: Match) -> None:
        if len(self.matches) + len(self._counting) < self._games:
            self._counting.add(match.place)

    def over(self, match: Match) -> None:
        if match.place not in self._counting:
            return
        self._counting.remove(match.place)
        if match.is_whole or any(each.length >= self._max_steps for each in match.episodes):
            self._interruptions = 0
            self.matches.append(match)
        elif match.episodes:
            self._interruptions += 1
        if self._interruptions >= self._max_interruptions:
            raise RunFailed(
                f"The environment failed in {MAX_INTERRUPTIONS} episodes in a row, so the "
                "policy cannot be scored."
            )


async def play(
    pool: Pool,
    policies: Mapping[str, Policy],
    stopwatch: Stopwatch,
    *,
    games: int,
    seed: int,
    max_steps: int,
    cast: Cast = lambda stage: {},
    goals: Mapping[str, Measure] = {},
    after_step: Callable[[], Awaitable[None]] | None = None,
) -> list[Match]:
    """A game that reaches `max_steps` counts with what has been earned by then.

    One that crashes is played again, but after too many in a row the games so far are returned.
    `crashes_in` says how many there were.
    """
    scoreboard = Scoreboard(pool.size // pool.seats, games, max_steps)
    rollout = Rollout(pool, policies, scoreboard, stopwatch, cast, goals)
    pool.reset(seed)
    played = excused = 0
    with contextlib.suppress(KeepsFailing):
        while played < games and crashes_in(pool).count - excused < MAX_FAILURES:
            await rollout.step()
            if len(scoreboard.matches) > played:
                played, excused = len(scoreboard.matches), crashes_in(pool).count
            if after_step and played < games:
                await after_step()
            if rollout.lengths.max() >= max_steps:
                pool.reset()
    return scoreboard.matches


class Crashes(NamedTuple):
    count: int = 0
    last_cause: str = ""

    def in_words(self) -> str:
        return (
            f"The environment crashed or hung in {self.count} episode{'s' * (self.count > 1)}, "
            f"which the score leaves out. The last time, it {self.last_cause}"
        )


def crashes_in(pool: Pool) -> Crashes:
    """During the last `play`. A tab or a device that goes away is no crash of the environment."""
    if isinstance(pool, SimulatorPool):
        return Crashes(pool.crashes, pool.last_failure)
    return Crashes()
