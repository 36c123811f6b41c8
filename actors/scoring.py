"""Plays a fixed number of whole episodes, for the evaluator and for `rollcast eval`."""

from collections.abc import Mapping

from rollcast.actors.policies import Decision, Policy
from rollcast.actors.rollout import Rollout
from rollcast.emulators.pool import Pool, Timesteps
from rollcast.shared.records import Array
from rollcast.shared.rows import Episode


class Scoreboard:
    """A sink with a quota for each slot, since the first episodes to end are the short ones."""

    def __init__(self, size: int, episodes: int) -> None:
        self._owed = [len(range(slot, episodes, size)) for slot in range(size)]
        self.episodes: list[Episode] = []

    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        pass

    def observed(self, steps: Timesteps) -> None:
        pass

    def ended(self, slot: int, episode: Episode) -> None:
        if self._owed[slot]:
            self._owed[slot] -= 1
            self.episodes.append(episode)


async def play(
    pool: Pool, policies: Mapping[str, Policy], *, episodes: int, seed: int, max_steps: int
) -> list[Episode]:
    """An episode that is cut short counts with what it had earned."""
    scoreboard = Scoreboard(pool.size, episodes)
    rollout = Rollout(pool, policies, scoreboard)
    pool.reset(seed)
    while len(scoreboard.episodes) < episodes:
        await rollout.step()
        if rollout.lengths.max() >= max_steps:
            pool.reset()
    return scoreboard.episodes
