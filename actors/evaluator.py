"""The evaluator role: an actor that acts deterministically and pushes only scores."""

import asyncio
import os

from rollcast.actors.scoring import play
from rollcast.actors.startup import declared_pool, network_policy_type
from rollcast.emulators.pool import Pool
from rollcast.shared import seeds, wire
from rollcast.shared.config.schema import Config
from rollcast.shared.logs import note_progress
from rollcast.shared.transport.connection import Address
from rollcast.shared.transport.link import Link

_NICENESS = 5  # long episodes would otherwise take as much CPU as a learner


class Evaluator:
    def __init__(self, address: Address, name: str | None) -> None:
        self._link = Link(address, "evaluator", name)

    async def run(self, stop: asyncio.Event) -> None:
        os.nice(_NICENESS)
        await self._link.serve(self._work, stop)

    async def _work(self) -> None:
        """Start afresh whenever the broker comes back with another config."""
        while True:
            config = self._link.config
            # One seed for every evaluation, so that their scores differ by the policy.
            seed = seeds.derive(config.seed, "evaluation")
            # Of devices, it borrows one.
            count = 1 if config.env.is_android else min(config.actors.envs, config.eval.episodes)
            async with declared_pool(self._link, count, seed) as pool:
                while self._link.config == config:
                    await self._evaluate(pool, config, seed)

    async def _evaluate(self, pool: Pool, config: Config, seed: int) -> None:
        link = self._link
        network_policy = await network_policy_type()
        note_progress()  # its work is mostly to wait
        link.meter.stopwatch.enter("wait_for_broker")
        due = await link.ask(wire.AskEvaluation(), wire.Policies)
        if link.config != config:
            return
        link.weights_version = max(artefact.version for artefact in due.artefacts.values())
        episodes = await play(
            pool,
            {name: network_policy(artefact) for name, artefact in due.artefacts.items()},
            link.meter.stopwatch,
            episodes=config.eval.episodes,
            seed=seed,
            max_steps=config.eval.max_episode_steps,
        )
        pool.pause()
        scores = [episode.model_copy(update={"figures": {}}) for episode in episodes]
        link.meter.stopwatch.enter("wait_for_broker")
        await link.ask(wire.Scores(episodes=scores), wire.Done)
