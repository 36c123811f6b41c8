"""Whom the actors play next: the curriculum's stages, and past policies for self-play."""

import logging
import random

from rollcast.broker.scheduling.curriculum import standings
from rollcast.shared import seeds
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.protocol.league import MAX_RECENT_GAMES, Past, Result, StageWeights
from rollcast.shared.protocol.status import StageStatus
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage.ledger import Ledger
from rollcast.shared.storage.policy_pool import PolicyPool
from rollcast.shared.telemetry.events import event

log = logging.getLogger(__name__)


class League:
    def __init__(
        self, config: Config, ledger: Ledger, past: PolicyPool, schedule: Schedule
    ) -> None:
        self._schedule = schedule
        self._config, self._ledger, self._past = config, ledger, past
        self._random = random.Random(seeds.derive(config.seed, "league", ledger.env_steps))
        self._announced = {stage.name for stage in self.stages() if stage.share}
        self._has_warned = False
        self.kept = past.steps()

    def stages(self) -> list[StageStatus]:
        return standings(self._config.curriculum, self._ledger.wins)

    def stage_weights(self) -> StageWeights:
        stages = self.stages()
        self._announce(stages)
        return StageWeights(
            shares=[stage.share for stage in stages] or [1.0],
            progress=self._schedule.progress(self._ledger.env_steps),
        )

    def counted(self, results: list[Result]) -> list[Result]:
        """The results that count towards a stage. An actor may send some from an old curriculum."""
        stages, counted = {stage.name: stage for stage in self._config.curriculum.stages}, []
        for result in results:
            if stage := stages.get(str(result.stage)):
                own = {p: v for p, v in result.outcomes.items() if stage.policy in (p, None)}
                counted += [Result(stage=stage.name, outcomes=own)] if own else []
        return counted

    @property
    def wants_snapshot(self) -> bool:
        interval = self._config.self_play.interval
        return self._ledger.env_steps // interval > max(self.kept, default=0) // interval

    def add_past(self, policies: dict[str, Artefact]) -> None:
        past = Past(env_steps=self._ledger.env_steps, policies=policies)
        self._past.save(past, self._config.self_play.keep)
        self.kept = self._past.steps()

    def draw_past(self) -> Past | None:
        while self.kept:
            if past := self._past.load(steps := self._random.choice(self.kept)):
                return past
            self.kept.remove(steps)
        return None

    def _announce(self, stages: list[StageStatus]) -> None:
        for stage in stages:
            if stage.share and stage.name not in self._announced:
                self._announced.add(stage.name)
                log.info(
                    "The stage %s has opened at %d steps.",
                    stage.name,
                    self._ledger.env_steps,
                    extra=event("changed"),
                )
        is_stuck = stages[1:] and not stages[1].share and not self._has_warned
        wins = self._ledger.wins.get(stages[0].name, []) if is_stuck else []
        if len(wins) == MAX_RECENT_GAMES and not any(wins):
            self._has_warned = True
            log.warning(
                'None of the last %d games was won. Does the environment set info["outcome"]?',
                len(wins),
            )
