"""The evaluator role: an actor that acts deterministically and pushes only scores."""

import asyncio
import contextlib
import logging
import os

from rollcast.actors.collector import Collector
from rollcast.actors.evaluation_round import EvaluationRound, evaluation_seed
from rollcast.actors.multi_agent import league_client
from rollcast.actors.startup import declared_pool, load_torch
from rollcast.emulators.browser.pool import TabPool
from rollcast.emulators.pool import Pool
from rollcast.shared import seeds
from rollcast.shared.config.env_kinds import RealTime
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import RunFailed
from rollcast.shared.process import global_generators
from rollcast.shared.protocol import wire
from rollcast.shared.telemetry.logs import note_progress
from rollcast.shared.telemetry.stopwatch import Stopwatch
from rollcast.shared.transport.connection import Address
from rollcast.shared.transport.link import Link

log = logging.getLogger(__name__)

_NICENESS = 5  # long episodes would otherwise take as much CPU as a learner

Loan = contextlib.AbstractAsyncContextManager[Pool]


class Evaluator:
    def __init__(self, address: Address, name: str | None) -> None:
        self._link = Link(address, "evaluator", name)

    async def run(self, stop: asyncio.Event) -> None:
        os.nice(_NICENESS)
        await self._link.serve(self._work, stop)

    async def _work(self) -> None:
        """Evaluate when asked, with new environments whenever the broker's config changes."""
        link, stopwatch = self._link, self._link.meter.stopwatch
        while True:
            config = link.config
            if config.env_kind.evaluated_by == "actor":
                note_progress()
                await asyncio.sleep(wire.BEAT_SECONDS)
                continue
            async with declared_pool(
                link, config.env_kind.envs_per_evaluator, evaluation_seed(config)
            ) as pool:
                while link.config == config:
                    await load_torch()
                    note_progress()  # its work is mostly to wait
                    global_generators.seed(seeds.derive(evaluation_seed(config), "scripts"))
                    await _evaluate(link, config, contextlib.nullcontext(pool), stopwatch)


async def evaluate_in_actor(link: Link, collector: Collector) -> None:
    """Run evaluations inside an actor, for environments that an evaluator cannot open.

    It never returns.
    """
    config, pool = collector.config, collector.pool
    if config.env_kind.evaluated_by == "actor" and config.eval.interval:
        # One tab is lent while the others play on. A robot is lent between two episodes.
        tab = pool.lend() if isinstance(pool, TabPool) else None
        while link.config == config:
            loan: Loan = contextlib.nullcontext(tab) if tab else collector.borrowed()
            try:
                await _evaluate(link, config, loan, Stopwatch())
            except RunFailed as error:  # training goes on, and a bad tab must cost no other
                log.warning("%s", error)
    await asyncio.Event().wait()


async def _evaluate(link: Link, config: Config, loan: Loan, stopwatch: Stopwatch) -> None:
    """Wait until an evaluation is due, play it, and send its episodes to the broker."""
    stopwatch.enter("wait_for_broker")
    due = await link.ask(wire.AskEvaluation(), wire.Policies)
    if link.config != config:
        return
    await load_torch()
    if link.role == "evaluator" and due.artefacts:
        link.weights_version = max(artefact.version for artefact in due.artefacts.values())
    async with loan as pool:
        scores = await _score(link, config, pool, due, stopwatch)
    stopwatch.enter("wait_for_broker")
    await link.ask(scores, wire.Done)


async def _score(
    link: Link, config: Config, pool: Pool, due: wire.Policies, stopwatch: Stopwatch
) -> wire.Scores:
    async def hold_still_while_paused() -> None:
        while link.pulse.state == "paused":
            pool.pause()  # the world moves on, so that episode is played again
            await asyncio.sleep(wire.BEAT_SECONDS / 5)

    evaluation = EvaluationRound(config, pool, due.artefacts)
    if evaluation.opponents.wanted:
        await league_client.refresh(link, evaluation.opponents, config.eval.episodes, samples=False)
    if not isinstance(config.env_kind, RealTime):
        return await evaluation.play(stopwatch)
    await hold_still_while_paused()
    return await evaluation.play(stopwatch, hold_still_while_paused)
