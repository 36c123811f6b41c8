"""The evaluator role: an actor that acts deterministically and pushes only scores."""

import asyncio
import logging
import os

import numpy as np

from rollcast.actors import league
from rollcast.actors.opponents import Opponents, evaluation_cast
from rollcast.actors.scoring import play
from rollcast.actors.startup import declared_pool, load_torch
from rollcast.actors.trained import is_playable, trained, untrained
from rollcast.emulators.browser.tab_pool import TabPool
from rollcast.emulators.pool import Pool
from rollcast.shared import seeds, wire
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import RunFailed
from rollcast.shared.league import Course
from rollcast.shared.logs import note_progress
from rollcast.shared.stopwatch import Stopwatch
from rollcast.shared.transport.connection import Address
from rollcast.shared.transport.link import Link

log = logging.getLogger(__name__)

_NICENESS = 5  # long episodes would otherwise take as much CPU as a learner
_MAX_EPISODES = 20_000  # more would not fit in a message's header


class Evaluator:
    def __init__(self, address: Address, name: str | None) -> None:
        self._link = Link(address, "evaluator", name)

    async def run(self, stop: asyncio.Event) -> None:
        os.nice(_NICENESS)
        await self._link.serve(self._work, stop)

    async def _work(self) -> None:
        """Start afresh whenever the broker comes back with another config."""
        link = self._link
        while True:
            config = link.config
            if config.env.is_browser:  # the actor has the tabs, and evaluates on one
                await asyncio.sleep(wire.BEAT_SECONDS)
                continue
            # Of devices, it borrows one.
            count = 1 if config.env.is_android else min(config.actors.envs, config.eval.episodes)
            async with declared_pool(link, count, _seed(config)) as pool:
                while link.config == config:
                    await load_torch()
                    note_progress()  # its work is mostly to wait
                    await _evaluate(link, config, pool, link.meter.stopwatch)


async def evaluate_on_lent_tabs(link: Link, config: Config, pool: Pool) -> None:
    """For an actor, beside its own work. It never returns."""
    if isinstance(pool, TabPool) and config.eval.interval:
        lent = pool.lend()
        while link.config == config:
            try:
                await _evaluate(link, config, lent, Stopwatch())
            except RunFailed as error:  # a bad tab must cost no other
                log.warning("%s", error)
    await asyncio.Event().wait()


def _seed(config: Config) -> int:
    """One for every evaluation, so that their scores differ by the policy."""
    return seeds.derive(config.seed, "evaluation")


async def _evaluate(link: Link, config: Config, pool: Pool, stopwatch: Stopwatch) -> None:
    """Wait until one is due."""
    stopwatch.enter("wait_for_broker")
    due = await link.ask(wire.AskEvaluation(), wire.Policies)
    if link.config != config:
        return
    await load_torch()
    link.weights_version = max(artefact.version for artefact in due.artefacts.values())
    random = np.random.default_rng(_seed(config))
    playable = {name: own for name, own in due.artefacts.items() if is_playable(own, config.calf)}
    policies = {
        name: trained(playable[name], config.calf, random)
        if name in playable
        else untrained(spec, config.calf, random)  # it is still warming up
        for name, spec in pool.spec.policies.items()
    }
    cast = evaluation_cast(config, playable)
    opponents = Opponents([cast], pool.spec, policies, random)
    if opponents.wanted:
        await league.consult(link, opponents, config.eval.episodes, random, samples=False)
    pool.steer(Course.only(config.eval_stage))
    try:
        matches = await play(
            pool,
            policies,
            stopwatch,
            games=config.eval.episodes,
            seed=_seed(config),
            max_steps=config.eval.max_episode_steps,
            cast=lambda stage: opponents.cast(0),
        )
    finally:
        pool.pause()
    own = [each for match in matches for each in match.episodes if each.policy in playable]
    results = [result for match in matches if (result := match.result())]
    scores = wire.Scores(
        episodes=[each.model_copy(update={"figures": {}}) for each in own[:_MAX_EPISODES]],
        results=results if any(match.outcomes for match in matches) else [],
    )
    stopwatch.enter("wait_for_broker")
    await link.ask(scores, wire.Done)
