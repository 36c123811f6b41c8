"""Plays a fixed number of whole episodes, for the evaluator and for `rollcast eval`."""

from collections.abc import Awaitable, Callable, Mapping

from rollcast.actors.policies import Decision, Policy
from rollcast.actors.rollout import Rollout
from rollcast.emulators.pool import Pool, Timesteps
from rollcast.shared.errors import RunFailed
from rollcast.shared.records import Array
from rollcast.shared.rows import Episode
from rollcast.shared.stopwatch import Stopwatch

_MAX_INTERRUPTIONS = 20


class Scoreboard:
    """A sink with a quota for each slot, since the first episodes to end are the short ones."""

    def __init__(self, size: int, episodes: int, max_steps: int) -> None:
        self._max_steps = max_steps
        self._interruptions = 0
        self._owed = [len(range(slot, episodes, size)) for slot in range(size)]
        self.episodes: list[Episode] = []

    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        pass

    def observed(self, steps: Timesteps) -> None:
        pass

    def ended(self, slot: int, episode: Episode) -> None:
        if episode.ending == "interrupted" and episode.length < self._max_steps:
            self._interruptions += 1  # a part of an episode is no score: it is played again
            if self._interruptions >= _MAX_INTERRUPTIONS * len(self._owed):
                raise RunFailed(
                    f"The environment failed in {_MAX_INTERRUPTIONS} episodes in a row, so the "
                    "policy cannot be scored."
                )
        elif self._owed[slot]:
            self._interruptions = 0
            self._owed[slot] -= 1
            self.episodes.append(episode)


async def play(
    pool: Pool,
    policies: Mapping[str, Policy],
    stopwatch: Stopwatch,
    *,
    episodes: int,
    seed: int,
    max_steps: int,
    after_step: Callable[[], Awaitable[None]] | None = None,
) -> list[Episode]:
    """An episode that reaches `max_steps` counts with what it has earned by then."""
    scoreboard = Scoreboard(pool.size, episodes, max_steps)
    rollout = Rollout(pool, policies, scoreboard, stopwatch)
    pool.reset(seed)
    while len(scoreboard.episodes) < episodes:
        await rollout.step()
        if after_step and len(scoreboard.episodes) < episodes:
            await after_step()
        if rollout.lengths.max() >= max_steps:
            pool.reset()
    return scoreboard.episodes
