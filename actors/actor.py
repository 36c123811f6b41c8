"""The actor role: collects chunks of experience, and pushes them until they are acknowledged."""

import asyncio
import itertools
import time

from rollcast.actors.behaviour import Behaviour
from rollcast.actors.outbox import Outbox
from rollcast.actors.recorder import Recorder
from rollcast.actors.rollout import Rollout
from rollcast.actors.startup import declared_pool
from rollcast.emulators.pool import Pool
from rollcast.shared import seeds, wire
from rollcast.shared.config.schema import Config
from rollcast.shared.lifecycle import first_of
from rollcast.shared.logs import note_progress
from rollcast.shared.transport.connection import Address
from rollcast.shared.transport.link import Link

# A chunk ends at whichever comes first: its credit, this time or this size.
_CHUNK_SECONDS = 0.25
_CHUNK_BYTES = 4 << 20
_REALTIME_CHUNK_STEPS = 1024
_FOLLOW_SECONDS = 1.0  # between looks for new weights, when no chunk prompts one


class Actor:
    def __init__(self, address: Address, name: str | None) -> None:
        self._link = Link(address, "actor", name)
        self._stopwatch = self._link.meter.stopwatch
        self._outbox = Outbox()
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()
        self._emptied.set()
        self._recorder: Recorder | None = None
        self._leaving = False

    async def run(self, stop: asyncio.Event) -> None:
        await self._link.serve(
            lambda: first_of(self._collect(), self._push()), stop, self._hand_over
        )

    async def _collect(self) -> None:
        """Start afresh whenever the broker comes back with another config."""
        link = self._link
        for generation in itertools.count():
            config = link.config
            seed = seeds.derive(config.seed, "actor", link.welcome.ordinal, generation)
            slots = len(config.android.names) if config.env.is_android else config.actors.envs
            async with declared_pool(link, slots, seed) as pool:
                behaviour = Behaviour(pool, config.algo, seeds.derive(seed, "behaviour"))
                self._recorder = Recorder(
                    pool.spec, pool.size, link.welcome.name, config.algorithm.extras
                )
                rollout = Rollout(pool, behaviour.policies, self._recorder, self._stopwatch)
                if config.env.realtime:
                    await self._refresh(behaviour)
                    await first_of(self._run_freely(rollout, pool, config), self._follow(behaviour))
                else:
                    await self._run_on_credit(rollout, behaviour, config)

    async def _run_on_credit(self, rollout: Rollout, behaviour: Behaviour, config: Config) -> None:
        while True:
            self._stopwatch.enter("wait_for_broker")
            await self._emptied.wait()
            self._stopwatch.enter("wait_for_credit")
            credit = asyncio.ensure_future(self._link.ask(wire.AskCredit(), wire.Credit))
            await first_of(credit, self._follow(behaviour))
            if self._link.config != config:
                return
            self._stopwatch.enter("fetch_weights")
            await self._refresh(behaviour)
            await self._fill_chunk(rollout, credit.result().steps)
            self._seal()

    async def _run_freely(self, rollout: Rollout, pool: Pool, config: Config) -> None:
        while self._link.config == config:
            while not self._link.pulse.collecting:
                self._stopwatch.enter("wait_while_paused")
                pool.pause()  # the world moves on meanwhile, so no episode can be continued
                await asyncio.sleep(wire.BEAT_SECONDS / 5)
            await self._fill_chunk(rollout, _REALTIME_CHUNK_STEPS)
            if self._recorder and not self._recorder.is_empty:  # no device may be in play
                self._seal()

    async def _follow(self, behaviour: Behaviour) -> None:
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            await self._refresh(behaviour)

    async def _refresh(self, behaviour: Behaviour) -> None:
        newer = await self._link.ask(wire.FetchPolicies(have=behaviour.versions), wire.Policies)
        for name, artefact in newer.artefacts.items():
            await behaviour.adopt(name, artefact)
            self._link.weights_version = artefact.version

    async def _fill_chunk(self, rollout: Rollout, steps: int) -> None:
        assert self._recorder
        deadline = time.monotonic() + _CHUNK_SECONDS
        while steps > 0 and time.monotonic() < deadline and self._recorder.bytes < _CHUNK_BYTES:
            if self._leaving:
                await asyncio.Event().wait()
            taken = await rollout.step()
            steps -= taken
            self._link.meter.add("actor_steps", taken)

    def _seal(self) -> None:
        if self._recorder:
            self._outbox.put(self._recorder.harvest())
            self._link.meter.set("outbox_bytes", self._outbox.bytes)
            self._emptied.clear()
            self._filled.set()

    async def _push(self) -> None:
        while await self._filled.wait():
            chunk = self._outbox.first()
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
