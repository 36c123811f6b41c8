"""Scores a stored policy on its run's environment."""

from rollcast.actors.scoring import play
from rollcast.actors.startup import network_policy_type
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.emulators.simulator_pool import SimulatorPool
from rollcast.results import Which
from rollcast.shared.meter import Meter
from rollcast.shared.spec import Spec


async def returns_of(
    directory: RunDirectory, which: Which, episodes: int, seed: int
) -> list[float]:
    """The environment is seeded once, at its first reset."""
    config = directory.config()
    artefacts = directory.artefacts(which)
    trained_on = Spec(policies={name: each.blueprint.spec for name, each in artefacts.items()})
    meter = Meter()
    pool = SimulatorPool(config.env, 1, seed, meter)
    try:
        await pool.open()
        trained_on.require_same(pool.spec)
        network_policy = await network_policy_type()
        played = await play(
            pool,
            {name: network_policy(artefact) for name, artefact in artefacts.items()},
            meter.stopwatch,
            episodes=episodes,
            seed=seed,
            max_steps=config.eval.max_episode_steps,
        )
    finally:
        await pool.close()
    return [episode.score for episode in played]
