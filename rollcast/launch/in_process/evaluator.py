"""The evaluator's turn: scores the published policies, when that is due."""

import contextlib
import time

from rollcast.actors.evaluation_round import EvaluationRound, evaluation_seed
from rollcast.broker.scheduling.league import League
from rollcast.broker.server import handlers
from rollcast.emulators.adapters.base import EnvBatch
from rollcast.emulators.pool import Pool
from rollcast.launch.in_process.actor import LocalActor
from rollcast.launch.in_process.broker import LocalBroker
from rollcast.launch.in_process.coroutines import complete
from rollcast.launch.in_process.environments import InterruptiblePool
from rollcast.launch.in_process.interrupts import Interrupts
from rollcast.launch.in_process.isolation import PrivateGenerators
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.protocol import wire
from rollcast.shared.telemetry.meter import Meter


class LocalEvaluator:
    def __init__(
        self, broker: LocalBroker, batch: EnvBatch | None, actor: LocalActor, interrupts: Interrupts
    ) -> None:
        """With no `batch` of its own, it borrows the actor's when that cuts no episode short."""
        self._broker, self._actor = broker, actor
        config, self._meter = broker.run.config, Meter()
        self._seed = evaluation_seed(config)
        self._pool = InterruptiblePool(batch, self._seed, interrupts) if batch else None
        self.borrows = bool(config.eval.interval) and batch is None
        is_member = config.eval.interval and config.env_kind.evaluated_by == "evaluator"
        self._member = broker.join("evaluator", self._meter) if is_member else actor.member

    def evaluate_if_due(self) -> bool:
        """Whether it was."""
        run = self._broker.run
        if self.borrows and run.is_collecting and not self._actor.is_between_episodes:
            return False
        if (artefacts := run.evaluation_for(self._member)) is None:
            return False
        loan = contextlib.nullcontext(self._pool) if self._pool else self._actor.lending()
        with loan as pool, PrivateGenerators(self._seed):
            scores = self._play(pool, artefacts)
        self._meter.stopwatch.enter("wait_for_broker")
        with self._broker.writing():
            handlers.answer(run, self._member, scores, time.monotonic())
        return True

    def _play(self, pool: Pool, artefacts: dict[str, Artefact]) -> wire.Scores:
        async def after_step() -> None:
            self._broker.beat()

        run = self._broker.run
        evaluation = EvaluationRound(run.config, pool, artefacts)
        if evaluation.opponents.wanted:
            # Not the run's own league, whose next draws are training's.
            league = League(run.config, run.ledger, run.directory.past, run.schedule)
            if past := league.draw_past():
                evaluation.opponents.set_past(past, run.config.calf, samples=False)
        return complete(evaluation.play(self._meter.stopwatch, after_step))
