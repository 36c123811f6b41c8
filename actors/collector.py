"""What an actor works with under one config: its pool, its policies and its record of steps."""

from rollcast.actors import league
from rollcast.actors.behaviour import Behaviour
from rollcast.actors.measure import goals_of
from rollcast.actors.opponents import Opponents
from rollcast.actors.recorder import Recorder
from rollcast.actors.rollout import Rollout
from rollcast.emulators.pool import Pool
from rollcast.shared import wire
from rollcast.shared.config.schema import Config
from rollcast.shared.transport.link import Link


class Collector:
    def __init__(self, link: Link, config: Config, pool: Pool, seed: int) -> None:
        self._link, self.config, self.pool = link, config, pool
        self._behaviour = behaviour = Behaviour(pool, config, seed)
        self._opponents = Opponents(config.casts, pool.spec, behaviour.policies, behaviour.random)
        extras, stages = config.algorithm.extras, config.curriculum.names
        self.recorder = Recorder(pool, link.welcome.name, extras, stages, link.meter)
        self.rollout = Rollout(
            pool,
            behaviour.policies,
            self.recorder,
            link.meter.stopwatch,
            self._opponents.cast,
            goals_of(config, pool.spec),
        )

    async def refresh(self) -> None:
        """Fetch the newest weights, and whom to play."""
        link, behaviour, pool = self._link, self._behaviour, self.pool
        newer = await link.ask(wire.FetchPolicies(have=behaviour.versions), wire.Policies)
        for name, artefact in newer.artefacts.items():
            await behaviour.adopt(name, artefact)
            link.weights_version = max(behaviour.versions.values())
        if pool.seats > 1 or self.config.curriculum.stages:
            places = pool.size // pool.seats
            course = league.consult(link, self._opponents, places, behaviour.random, samples=True)
            pool.steer(await course)
