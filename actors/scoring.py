"""Plays a fixed number of whole games, for the evaluator and for `rollcast eval`."""

from collections.abc import Awaitable, Callable, Mapping

from rollcast.actors.match import Match
from rollcast.actors.policies import Policy
from rollcast.actors.rollout import Cast, Rollout, Sink
from rollcast.emulators.pool import Pool
from rollcast.shared.errors import RunFailed
from rollcast.shared.stopwatch import Stopwatch

_MAX_INTERRUPTIONS = 20


class Scoreboard(Sink):
    """Each place takes on a quota, since the first games to end are the short ones.

    A place whose game is cut short gives its quota back, as it may never play again.
    """

    def __init__(self, places: int, games: int, max_steps: int) -> None:
        self._max_steps = max_steps
        self._interruptions = 0
        self._quotas = [len(range(place, games, places)) for place in range(places)]
        self._owed = [0] * places
        self._unclaimed = games
        self.matches: list[Match] = []

    def begun(self, match: Match) -> None:
        if not self._owed[match.place]:
            self._owed[match.place] = min(self._unclaimed, self._quotas[match.place])
            self._unclaimed -= self._owed[match.place]
            self._quotas[match.place] = 1

    def over(self, match: Match) -> None:
        if match.is_whole or any(each.length >= self._max_steps for each in match.episodes):
            if self._owed[match.place]:
                self._interruptions = 0
                self._owed[match.place] -= 1
                self.matches.append(match)
            return
        self._unclaimed += self._owed[match.place]  # a part of a game is no score
        self._owed[match.place], self._quotas[match.place] = 0, self._owed[match.place] or 1
        self._interruptions += bool(match.episodes)
        if self._interruptions >= _MAX_INTERRUPTIONS * len(self._owed):
            raise RunFailed(
                f"The environment failed in {_MAX_INTERRUPTIONS} episodes in a row, so the "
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
    after_step: Callable[[], Awaitable[None]] | None = None,
) -> list[Match]:
    """A game that reaches `max_steps` counts with what has been earned by then."""
    scoreboard = Scoreboard(pool.size // pool.seats, games, max_steps)
    rollout = Rollout(pool, policies, scoreboard, stopwatch, cast)
    pool.reset(seed)
    while len(scoreboard.matches) < games:
        await rollout.step()
        if after_step and len(scoreboard.matches) < games:
            await after_step()
        if rollout.lengths.max() >= max_steps:
            pool.reset()
    return scoreboard.matches
