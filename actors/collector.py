"""What an actor works with under one config: its pool, its policies and its record of steps."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from rollcast.actors.adder import Adder
from rollcast.actors.env_loop import EnvironmentLoop
from rollcast.actors.multi_agent import league_client
from rollcast.actors.multi_agent.opponents import Opponents
from rollcast.actors.policies.behaviour import Behaviour
from rollcast.actors.shield.goal import goals_of
from rollcast.emulators.pool import Pool
from rollcast.shared import seeds
from rollcast.shared.config.schema import Config
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.transport.link import Link


class Collector:
    def __init__(self, link: Link, config: Config, pool: Pool, seed: int) -> None:
        self._link, self.config, self.pool = link, config, pool
        self._behaviour = behaviour = Behaviour(pool, config, seed)
        self._opponents = Opponents(config.casts, pool.spec, behaviour.policies, behaviour.random)
        extras, stages = config.algorithm.extras, config.curriculum.names
        self.adder = Adder(pool, link.welcome.name, extras, stages, link.meter)
        self.rollout = EnvironmentLoop(
            pool,
            behaviour.policies,
            self.adder,
            link.meter.stopwatch,
            self._opponents.cast,
            goals_of(config, pool.spec),
        )
        self._seed, self._course = seed, StageWeights()
        self._loans = 0
        self._is_wanted = False
        self._lent, self._returned = asyncio.Event(), asyncio.Event()

    async def refresh(self) -> None:
        """Fetch the newest weights, and whom to play."""
        link, behaviour, pool = self._link, self._behaviour, self.pool
        newer = await link.ask(wire.FetchPolicies(have=behaviour.versions), wire.Policies)
        for name, artefact in newer.artefacts.items():
            await behaviour.adopt(name, artefact)
            link.weights_version = max(behaviour.versions.values())
        if pool.seats > 1 or self.config.curriculum.stages:
            places = pool.size // pool.seats
            course = league_client.consult(
                link, self._opponents, places, behaviour.random, samples=True
            )
            self._course = await course
            if not self._lent.is_set():
                pool.steer(self._course)

    @contextlib.asynccontextmanager
    async def borrowed(self) -> AsyncIterator[Pool]:
        """The pool, once the actor has lent it. Nothing that is played on it is recorded."""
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
        """Whether the pool is wanted, and a game has just ended. A batch's others are cut short."""
        return self._is_wanted and not (
            self.rollout.lengths.reshape(-1, self.pool.seats).any(axis=1).all()
        )

    async def lend_if_wanted(self) -> None:
        """Wait until the pool is back. Its games then start afresh."""
        if not self._is_wanted:
            return
        self._returned.clear()
        self._lent.set()
        await self._returned.wait()
        self._loans += 1
        self.pool.steer(self._course)
        # Or the same episodes would follow every evaluation, since each is seeded alike.
        self.pool.reset(seeds.derive(self._seed, "loan", self._loans))
