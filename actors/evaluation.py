"""Plays a fixed number of whole games, for the evaluator and for `rollcast eval`."""

import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from rollcast.actors.env_loop import EnvironmentLoop, Observer, OpponentFn
from rollcast.actors.multi_agent.match import Match
from rollcast.actors.policies.base import Policy
from rollcast.actors.shield.goal import GoalFunction
from rollcast.emulators.pool import Pool
from rollcast.emulators.simulator.pool import MAX_FAILURES, KeepsFailing, SimulatorPool
from rollcast.shared.config.schema import ENDLESS_EPISODES_CURE
from rollcast.shared.errors import RunFailed
from rollcast.shared.telemetry.stopwatch import Stopwatch

log = logging.getLogger(__name__)

MAX_INTERRUPTIONS = 20  # in a row, for each game that is played at once
_SUSPECT_STEPS = 30_000  # of an episode; Atari's longest have 27,000


@dataclass
class Crashes:
    """Games in which the environment raised, died, hung or gave a reward that is not finite."""

    count: int = 0
    last_cause: str | None = None

    def in_words(self) -> str:
        return (
            f"The environment crashed or hung in {self.count} episode{'s' * (self.count > 1)}, "
            f"which the score leaves out. The last time, it {self.last_cause}"
        )


class Scoreboard(Observer):
    """Counts the first games to begin, since the first to end would be biased to short ones.

    A game that is interrupted is not scored. The next game to begin is counted instead.
    """

    def __init__(self, num_envs: int, games: int, max_steps: int, crashes: Crashes) -> None:
        self._games, self._max_steps = games, max_steps
        self._interruptions, self._max_interruptions = 0, MAX_INTERRUPTIONS * num_envs
        self._counting: dict[int, int] = {}  # by env index, its game's place in the order of starts
        self._places = itertools.count()
        self._crashes = crashes
        self.crashes_in_a_row = 0
        self.matches: dict[int, Match] = {}  # by that place

    @property
    def is_counting(self) -> bool:
        return bool(self._counting)

    def crashed(self, *causes: str) -> None:
        for cause in causes:
            self._crashes.count += 1
            self._crashes.last_cause = cause
            self.crashes_in_a_row += 1

    def begun(self, match: Match) -> None:
        if len(self.matches) + len(self._counting) < self._games:
            self._counting[match.env_index] = next(self._places)

    def over(self, match: Match) -> None:
        if match.env_index not in self._counting:
            return
        place = self._counting.pop(match.env_index)
        if match.has_lost_reward:
            self.crashed("gave a reward that was NaN or infinite")
        elif match.is_whole or any(each.length >= self._max_steps for each in match.episodes):
            self._interruptions = self.crashes_in_a_row = 0
            self.matches[place] = match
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
    opponent_fn: OpponentFn = lambda stage: {},
    goals: Mapping[str, GoalFunction] = {},
    after_step: Callable[[], Awaitable[None]] | None = None,
    crashes: Crashes | None = None,
) -> list[Match]:
    """Play `games` games. One that reaches `max_steps` counts with its return so far.

    One that crashes is counted in `crashes` and played again. After too many crashes in a row, the
    games so far are returned.
    """
    scoreboard = Scoreboard(
        pool.size // pool.agents_per_env, games, max_steps, crashes or Crashes()
    )
    env_loop = EnvironmentLoop(pool, policies, scoreboard, stopwatch, opponent_fn, goals)
    pool.reset(seed)
    has_warned = has_cut_off = False
    with contextlib.suppress(KeepsFailing):
        while len(scoreboard.matches) < games and scoreboard.crashes_in_a_row < MAX_FAILURES:
            try:
                await env_loop.step()
            finally:
                if isinstance(pool, SimulatorPool):  # a tab or a device that goes away is no crash
                    scoreboard.crashed(*pool.take_failures())
            if after_step and len(scoreboard.matches) < games:
                await after_step()
            longest = env_loop.lengths.max()
            if longest >= _SUSPECT_STEPS and not (has_warned or scoreboard.matches):
                has_warned = True
                log.warning(
                    "An evaluation episode has not ended in %s steps, and may go on for %s. %s",
                    *(f"{longest:,}", f"{max_steps:,}", ENDLESS_EPISODES_CURE),
                )
            if longest >= max_steps:
                has_cut_off = True
                slots = (env_loop.lengths >= max_steps).nonzero()[0]
                for env_index in set((slots // pool.agents_per_env).tolist()):
                    env_loop.cut_off(env_index)
            # A reset drops the other environments' games too, which would favour short ones.
            if has_cut_off and not scoreboard.is_counting:
                has_cut_off = False
                pool.reset()
    return [match for _, match in sorted(scoreboard.matches.items())]
