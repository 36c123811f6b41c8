"""The actor's turn: collects a chunk with the newest weights, and stores it."""

import contextlib
import time
from collections.abc import Iterator

from rollcast.actors.collector import Collector
from rollcast.actors.outbox import Outbox
from rollcast.emulators.adapters.base import EnvBatch
from rollcast.emulators.pool import Pool
from rollcast.launch.in_process.broker import LocalBroker
from rollcast.launch.in_process.coroutines import complete
from rollcast.launch.in_process.environments import InterruptiblePool
from rollcast.launch.in_process.interrupts import Interrupts
from rollcast.launch.in_process.isolation import PrivateGenerators
from rollcast.shared import seeds
from rollcast.shared.telemetry.meter import Meter

# A chunk cannot end by the clock, or no run could be repeated. This bounds what a kill can lose.
_MAX_CHUNK_POLLS = 64
_STREAMS_PER_START = 1 << 40


class LocalActor:
    def __init__(self, broker: LocalBroker, batch: EnvBatch, interrupts: Interrupts) -> None:
        self._broker, self._interrupts = broker, interrupts
        self._meter, self._outbox = Meter(), Outbox()
        self.member = member = broker.join("actor", self._meter)
        config = broker.run.config
        seed = seeds.derive(config.seed, "actor", member.ordinal)
        self._generators = PrivateGenerators(seed)
        with self._generators:
            self._collector = Collector(
                config,
                InterruptiblePool(batch, seed, interrupts),
                seeds.derive(seed, "behaviour"),
                member.name,
                self._meter,
                first_stream=member.ordinal * _STREAMS_PER_START,
            )

    @property
    def is_between_episodes(self) -> bool:
        """In all of its environments."""
        return not self._collector.env_loop.lengths.any()

    def collect(self, steps: int, *, stops_between_episodes: bool) -> None:
        """Up to that many steps, or one batch of them."""
        collector, stopwatch = self._collector, self._meter.stopwatch
        with self._generators:
            stopwatch.enter("fetch_weights")
            self._refresh()
            for _ in range(_MAX_CHUNK_POLLS):
                with self._interrupts.allowed(if_repeated=True):  # a script may be stuck
                    complete(collector.env_loop.step())
                if not collector.has_room(steps) or (
                    stops_between_episodes and self.is_between_episodes
                ):
                    break
                self._broker.beat()
        stopwatch.enter("wait_for_credit")
        self.push()

    def push(self) -> None:
        """Store every step that has been completed."""
        if self._collector.adder.is_empty:
            return
        experience = self._collector.adder.flush()
        self._meter.add("actor_steps", experience.steps + experience.dropped)
        self._outbox.put(experience)
        with self._broker.writing("store_chunk") as run:
            run.append(self.member, self._outbox.first(), time.monotonic())
        self._outbox.acknowledge()

    @contextlib.contextmanager
    def lending(self) -> Iterator[Pool]:
        """Its pool, for an evaluation. New episodes start afterwards."""
        yield self._collector.pool
        with self._generators:
            self._collector.restart_after_loan()

    def _refresh(self) -> None:
        run, collector = self._broker.run, self._collector
        behaviour, opponents = collector.behaviour, collector.opponents
        for name, artefact in run.published().items():
            if artefact.version != behaviour.versions.get(name):
                behaviour.load(name, artefact)
        if collector.has_league:
            if opponents.wants_past(collector.num_envs) and (past := run.league.draw_past()):
                opponents.set_past(past, run.config.calf, samples=True)
            collector.set_stage_weights(run.league.stage_weights())
