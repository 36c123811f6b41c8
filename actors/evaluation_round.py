"""One of a run's evaluations: its players, its games and their scores."""

import logging
from collections.abc import Awaitable, Callable, Mapping

import numpy as np

from rollcast.actors.evaluation import Crashes, play
from rollcast.actors.multi_agent import seating
from rollcast.actors.multi_agent.match import Match
from rollcast.actors.multi_agent.openings import with_random_openings
from rollcast.actors.multi_agent.opponents import Opponents, evaluation_opponents
from rollcast.actors.policies.loading import is_playable, trained, untrained
from rollcast.emulators.pool import Pool
from rollcast.shared import seeds
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.telemetry.stopwatch import Stopwatch

log = logging.getLogger(__name__)

_MAX_EPISODES = 20_000  # more would not fit in a message's header


def evaluation_seed(config: Config) -> int:
    """Every evaluation has the same seed, so that only the policy changes the returns."""
    return seeds.derive(config.seed, "evaluation")


class EvaluationRound:
    """The caller gives `opponents` any past policies that they want.

    With no artefacts at all, it scores random play.
    """

    def __init__(self, config: Config, pool: Pool, artefacts: Mapping[str, Artefact]) -> None:
        self._config, self._pool = config, pool
        # Not the environments' seed, or a random action would be the very number that they drew.
        random = np.random.default_rng(seeds.derive(evaluation_seed(config), "players"))
        calf = config.calf
        playable = {name for name, own in artefacts.items() if is_playable(own, calf)}
        self._scored = playable if artefacts else set(pool.spec.policies)
        self._policies = {
            name: trained(artefacts[name], calf, random)
            if name in playable
            else untrained(spec, calf, random)  # it is still warming up
            for name, spec in pool.spec.policies.items()
        }
        lineups = seating.in_evaluation(pool.spec, evaluation_opponents(config, self._scored))
        self._against, self._random = list(lineups), random
        self.opponents = Opponents(list(lineups.values()), pool.spec, self._policies, random)

    async def play(
        self, stopwatch: Stopwatch, after_step: Callable[[], Awaitable[None]] | None = None
    ) -> wire.Scores:
        """The returns are those against the first opponent."""
        crashes, played = Crashes(), {}
        self._pool.set_stage_weights(StageWeights.only(self._config.eval_stage))
        try:
            for index, opponent in enumerate(self._against):
                if opponent != seating.PAST_SELVES or self.opponents.stored:
                    played[opponent] = await self._play(index, stopwatch, after_step, crashes)
        finally:
            self._pool.pause()
        if crashes.count:
            log.warning("In an evaluation: %s", crashes.in_words())
        matches = played[self._against[0]]
        own = [
            each for match in matches for each in match.own_episodes if each.policy in self._scored
        ]
        results = [result for match in matches if (result := match.result())]
        return wire.Scores(
            episodes=[each.model_copy(update={"info": {}}) for each in own[:_MAX_EPISODES]],
            results=results if any(match.outcomes for match in matches) else [],
            matchups=seating.matchups(played),
            crashes=crashes.count,
        )

    async def _play(
        self,
        index: int,
        stopwatch: Stopwatch,
        after_step: Callable[[], Awaitable[None]] | None,
        crashes: Crashes,
    ) -> list[Match]:
        config, pool = self._config, self._pool
        policies, opponent_fn = self._policies, self.opponents.always(index)
        if self._against[index] == seating.PAST_SELVES:
            policies, opponent_fn = with_random_openings(
                pool.spec, policies, opponent_fn, self._random
            )
        return await play(
            pool,
            policies,
            stopwatch,
            games=config.eval.episodes,
            seed=evaluation_seed(config),
            max_steps=config.eval.max_episode_steps,
            opponent_fn=opponent_fn,
            after_step=after_step,
            crashes=crashes,
        )
