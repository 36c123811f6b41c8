"""The actor role: collects chunks of experience, and pushes them until they are acknowledged."""

import asyncio
import itertools
import time
from collections.abc import Mapping

from rollcast.actors.adder import Adder
from rollcast.actors.collector import Collector
from rollcast.actors.evaluator import evaluate_in_actor
from rollcast.actors.multi_agent import league_client
from rollcast.actors.outbox import Outbox
from rollcast.actors.policies.behaviour import Behaviour
from rollcast.actors.preview.simulators import SimulatorPreviews
from rollcast.actors.preview.streamer import PreviewStreamer
from rollcast.actors.startup import declared_pool
from rollcast.emulators.browser.pool import TabPool
from rollcast.emulators.simulator.pool import SimulatorPool
from rollcast.shared import seeds
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.process import global_generators
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.protocol import wire
from rollcast.shared.telemetry.logs import note_progress
from rollcast.shared.transport.connection import Address
from rollcast.shared.transport.link import Link

_CHUNK_SECONDS = 0.25  # after which a chunk ends, even if it has room
_REALTIME_CHUNK_STEPS = 1024
_FOLLOW_SECONDS = 1.0  # between checks for new weights, when no chunk prompts one
_NO_CREDIT = wire.Credit(steps=0)


class Actor:
    def __init__(self, address: Address, name: str | None) -> None:
        self._link = Link(address, "actor", name)
        self._stopwatch = self._link.meter.stopwatch
        self._outbox = Outbox()
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()
        self._emptied.set()
        self._adder: Adder | None = None
        self._behaviour: Behaviour | None = None  # while it collects on credit
        self._credit = _NO_CREDIT  # that came with the last acknowledgement
        self._leaving = False

    async def run(self, stop: asyncio.Event) -> None:
        await self._link.serve(
            lambda: first_of(self._collect(), self._push()), stop, self._hand_over
        )

    async def _collect(self) -> None:
        """Collect experience, with new environments whenever the broker's config changes."""
        link = self._link
        for generation in itertools.count():
            config = link.config
            seed = seeds.derive(config.seed, "actor", link.welcome.ordinal, generation)
            global_generators.seed(seeds.derive(seed, "scripts"))
            async with declared_pool(link, config.env_kind.envs_per_actor, seed) as pool:
                collector = Collector(
                    config, pool, seeds.derive(seed, "behaviour"), link.welcome.name, link.meter
                )
                self._adder = collector.adder
                self._behaviour = None if config.env.realtime else collector.behaviour
                run = self._run_freely if config.env.realtime else self._run_on_credit
                beside = evaluate_in_actor(link, collector), self._show(collector)
                await first_of(run(collector), *beside)

    async def _show(self, collector: Collector) -> None:
        """Stream previews of simulators or tabs for ever. For devices, `leased_pool` does that."""
        if isinstance(collector.pool, SimulatorPool | TabPool):
            previews = SimulatorPreviews(collector, collector.pool)
            self._link.describe_envs = previews.describe
            await PreviewStreamer(self._link, previews).run()
        await asyncio.Event().wait()

    async def _run_on_credit(self, collector: Collector) -> None:
        while True:
            self._stopwatch.enter("wait_for_broker")
            await self._emptied.wait()
            self._stopwatch.enter("wait_for_credit")
            credit, self._credit = self._credit, _NO_CREDIT
            if not credit.steps:
                credit = await self._wait_for_credit(collector)
            if self._link.config != collector.config:
                return
            self._stopwatch.enter("fetch_weights")
            await self._adopt(collector, credit.artefacts)
            await self._fill_chunk(collector, credit.steps)

    async def _wait_for_credit(self, collector: Collector) -> wire.Credit:
        request = wire.AskCredit(have=collector.behaviour.versions)
        answer = asyncio.ensure_future(self._link.ask(request, wire.Credit))
        await first_of(answer, self._follow(collector))
        if collector.behaviour.versions == request.have:
            return answer.result()
        await self._refresh(collector)  # the credit's weights may be older than those fetched
        return wire.Credit(steps=answer.result().steps)

    async def _run_freely(self, collector: Collector) -> None:
        async def collect() -> None:
            while self._link.config == collector.config:
                while not self._link.pulse.collecting:
                    self._stopwatch.enter("wait_while_paused")
                    collector.pool.pause()  # the world moves on, so no episode can be continued
                    await collector.lend_if_wanted()
                    await asyncio.sleep(wire.BEAT_SECONDS / 5)
                await self._fill_chunk(collector, _REALTIME_CHUNK_STEPS)
                if collector.can_lend:
                    await collector.lend_if_wanted()

        await self._refresh(collector)
        await first_of(collect(), self._follow(collector))

    async def _follow(self, collector: Collector) -> None:
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            await self._refresh(collector)

    async def _refresh(self, collector: Collector) -> None:
        request = wire.FetchPolicies(have=collector.behaviour.versions)
        await self._adopt(collector, (await self._link.ask(request, wire.Policies)).artefacts)

    async def _adopt(self, collector: Collector, artefacts: Mapping[str, Artefact]) -> None:
        """Take these weights, and fetch the curriculum's stage weights and any past opponents."""
        link, behaviour = self._link, collector.behaviour
        for name, artefact in artefacts.items():
            await behaviour.set_weights(name, artefact)
            link.weights_version = max(behaviour.versions.values())
        if collector.has_league:
            opponents, games = collector.opponents, collector.num_envs
            stage_weights = await league_client.refresh(link, opponents, games, samples=True)
            collector.set_stage_weights(stage_weights)

    async def _fill_chunk(self, collector: Collector, credit: int) -> None:
        deadline = time.monotonic() + _CHUNK_SECONDS
        while collector.has_room(credit):
            if self._leaving:
                await asyncio.Event().wait()
            await collector.env_loop.step()
            if time.monotonic() >= deadline or collector.can_lend:
                break
        self._seal()

    def _seal(self) -> None:
        if self._adder and not self._adder.is_empty:  # no device or tab may be in play
            experience = self._adder.flush()
            self._outbox.put(experience)
            self._link.meter.add("actor_steps", experience.steps + experience.dropped)
            self._link.meter.set("outbox_bytes", self._outbox.bytes)
            self._emptied.clear()
            self._filled.set()

    async def _push(self) -> None:
        while await self._filled.wait():
            chunk = self._outbox.first()
            if self._behaviour and not self._leaving:
                push = wire.Push(chunk=chunk, have=self._behaviour.versions)
                self._credit = await self._link.ask(push, wire.Credit)
            else:
                await self._link.ask(wire.Push(chunk=chunk), wire.Done)
            if chunk.steps:
                note_progress()
            self._outbox.acknowledge()
            self._link.meter.set("outbox_bytes", self._outbox.bytes)
            if not self._outbox:
                self._filled.clear()
                self._emptied.set()

    async def _hand_over(self) -> None:
        self._leaving = True
        await asyncio.sleep(_CHUNK_SECONDS)  # for the step that is under way
        self._seal()
        await self._emptied.wait()
