"""A run's newest policies at play as its actors play them, with nothing kept."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from rollcast.actors.env_loop import EnvironmentLoop, Observer
from rollcast.actors.multi_agent.opponents import Opponents, evaluation_opponents
from rollcast.actors.policies.behaviour import Behaviour
from rollcast.emulators.local_pool import LocalPool
from rollcast.emulators.opening import open_batch
from rollcast.emulators.pool import Pool
from rollcast.emulators.simulator.pool import SimulatorPool
from rollcast.shared import seeds
from rollcast.shared.config.schema import ActorSettings, Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.stopwatch import Stopwatch


def seed_of(config: Config) -> int:
    return seeds.derive(config.seed, "view")


@asynccontextmanager
async def pool_for(config: Config, count: int) -> AsyncIterator[Pool]:
    """rollcast's own environments neither hang nor crash, and so are spared a process's delay."""
    if not config.env.id.startswith("rollcast/") or ":" in config.env.id:
        async with SimulatorPool(config, count, seed_of(config), Meter()) as pool:
            yield pool
        return
    as_vector = config.model_copy(update={"actors": ActorSettings(envs=count)})
    local = LocalPool(open_batch(as_vector, count), seed_of(config))
    try:
        yield local
    finally:
        await local.close()


class NoObserver(Observer):
    pass


class LiveRollout:
    """The stage and its opponents are those of `eval.stage`."""

    def __init__(self, pool: Pool, config: Config, observer: Observer | None = None) -> None:
        self._spec = pool.spec
        self._behaviour = behaviour = Behaviour(pool, config, seed_of(config))
        players = evaluation_opponents(config, pool.spec.policies)
        opponents = Opponents([[players]], pool.spec, behaviour.policies, behaviour.random)
        pool.set_stage_weights(StageWeights.only(config.eval_stage))
        self._env_loop = EnvironmentLoop(
            pool,
            behaviour.policies,
            observer or NoObserver(),
            Stopwatch(),
            opponents.always(0),
        )

    async def step(self, artefacts: Mapping[str, Artefact]) -> None:
        for name, artefact in artefacts.items():
            if artefact.version != self._behaviour.versions.get(name):
                self._spec.require_fit({name: artefact.architecture.spec})
                await self._behaviour.set_weights(name, artefact)
        await self._env_loop.step()
