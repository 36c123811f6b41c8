"""An actor's pool, policies, adder and environment loop, built for one config."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from rollcast.actors.adder import Adder
from rollcast.actors.env_loop import EnvironmentLoop
from rollcast.actors.multi_agent import seating
from rollcast.actors.multi_agent.opponents import Opponents
from rollcast.actors.policies.behaviour import Behaviour
from rollcast.actors.shield.goal import goals_of
from rollcast.emulators.pool import Pool
from rollcast.shared import seeds
from rollcast.shared.config.schema import Config
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.telemetry.meter import Meter


class Collector:
    def __init__(
        self,
        config: Config,
        pool: Pool,
        seed: int,
        name: str,
        meter: Meter,
        first_stream: int | None = None,
    ) -> None:
        self.config, self.pool = config, pool
        self.num_envs = pool.size // pool.agents_per_env
        self.behaviour = behaviour = Behaviour(pool, config, seed)
        lineups = [seating.in_training(pool.spec, given) for given in config.opponents_by_stage]
        self.opponents = Opponents(lineups, pool.spec, behaviour.policies, behaviour.random)
        self.has_league = pool.agents_per_env > 1 or bool(config.curriculum.stages)
        extras, stages = config.algorithm.extras, config.curriculum.names
        self.adder = Adder(pool, name, extras, stages, meter, first_stream)
        self.env_loop = EnvironmentLoop(
            pool,
            behaviour.policies,
            self.adder,
            meter.stopwatch,
            self.opponents.for_stage,
            goals_of(config, pool.spec),
        )
        self._seed, self._stage_weights = seed, StageWeights()
        self._loans = 0
        self._is_wanted = False
        self._lent, self._returned = asyncio.Event(), asyncio.Event()

    def set_stage_weights(self, stage_weights: StageWeights) -> None:
        self._stage_weights = stage_weights
        if not self._lent.is_set():
            self.pool.set_stage_weights(stage_weights)

    def has_room(self, credit: int) -> bool:
        """Whether the chunk that is being collected can take another step."""
        return self.adder.spent < credit and not self.adder.is_full

    @contextlib.asynccontextmanager
    async def borrowed(self) -> AsyncIterator[Pool]:
        """Borrow the pool for an evaluation. Steps taken on it meanwhile are not recorded."""
        self._is_wanted = True
        try:
            await self._lent.wait()
            yield self.pool
        finally:
            self._is_wanted = False
            self._lent.clear()
            self._returned.set()

    @property
    def can_lend(self) -> bool:
        """Whether an evaluation is waiting for the pool, and an episode has just ended.

        Lending the pool cuts short the episodes in its other environments.
        """
        return self._is_wanted and not (
            self.env_loop.lengths.reshape(-1, self.pool.agents_per_env).any(axis=1).all()
        )

    async def lend_if_wanted(self) -> None:
        """Lend the pool to a waiting evaluation. Once it is returned, new episodes start."""
        if not self._is_wanted:
            return
        self._returned.clear()
        self._lent.set()
        await self._returned.wait()
        self.restart_after_loan()

    def restart_after_loan(self) -> None:
        self._loans += 1
        self.pool.set_stage_weights(self._stage_weights)
        # Every evaluation has the same seed, so without a new one the same training episodes would
        # follow each.
        self.pool.reset(seeds.derive(self._seed, "loan", self._loans))
