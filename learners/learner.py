"""The learner role: holds one part of the algorithm or both, and the thread that trains them."""

import asyncio
import contextlib
import gc
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

import torch

from rollcast.learners.device import (
    choose_device,
    give_way,
    make_current,
    staged,
    tune_training_thread,
)
from rollcast.learners.divergence import Diverged
from rollcast.learners.pipeline import Pipeline
from rollcast.learners.trainer import Trainer
from rollcast.learners.user_algorithms.mistakes import blamed
from rollcast.shared import seeds
from rollcast.shared.data.bundle import MAX_AHEAD, Bundle, Outcome, Snapshot
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.protocol import wire
from rollcast.shared.records import PartName, Tensors
from rollcast.shared.transport.connection import Address, Connection, Disconnected
from rollcast.shared.transport.link import Link

log = logging.getLogger(__name__)

T = TypeVar("T")

STUCK_SECONDS = 600.0  # on one bundle


class Learner:
    def __init__(
        self,
        address: Address,
        role: Literal["critic", "policy", "both"],
        device: str,
        policy: str | None = None,
    ) -> None:
        """Without a `policy`, it serves each one that has no learner of its own."""
        self._device = choose_device(device)
        self._link = Link(address, role, device=str(self._device), policy=policy)
        # All that touches a trainer runs on this one thread, in order.
        self._worker = ThreadPoolExecutor(1, initializer=tune_training_thread)
        self._trainers: dict[str, Trainer] = {}

    async def run(self, stop: asyncio.Event) -> None:
        await self._link.serve(self._work, stop, self._hand_over)

    async def _work(self) -> None:
        """Bundles in flight end with a connection, so each one starts from the broker's count."""
        while True:
            connection = await self._link.connection()
            if self._link.role == "policy" and "policy" not in self._link.config.algorithm.parts:
                log.info(
                    "%s has a single part, which the critic learner trains. This learner has "
                    "nothing to do, and idles until the run ends.",
                    self._link.config.algo_title,
                )
            with contextlib.suppress(Disconnected):
                start = await connection.ask(wire.AskStart(), wire.Start)
                await self._compute(self._prepare, start)
                pipelines = [self._pipeline(connection, start, each) for each in start.positions]
                # The last connection's trainers are in cycles, which Python seldom looks for.
                await self._compute(gc.collect)
                await first_of(connection.ended(), *(each.run() for each in pipelines))

    def _prepare(self, start: wire.Start) -> None:
        """Build for the current config, from the newer of the broker's state and this process's."""
        make_current(self._device)
        if self._link.config.env.realtime:
            give_way()
        self._link.meter.keep_only(start.positions)
        self._link.weights_version = 0
        earlier_trainers, self._trainers = self._trainers, {}
        for policy, positions in start.positions.items():
            config, spec = self._link.config.of(policy), start.spec.policies[policy]
            trainer = Trainer(policy, positions, config, spec, self._device, self._link.meter)
            first = positions[trainer.parts[0]]
            if first.initial:
                trainer.start_from(first.initial)
            snapshots = _newest_snapshots(positions, earlier_trainers.get(policy))
            trainer.restore(snapshots)
            self._trainers[policy] = trainer
            torch.manual_seed(seeds.derive(config.seed, *trainer.parts, first.next_bundle))

            whose = "the" if policy == DEFAULT_POLICY else f"{policy}'s"
            for part in trainer.parts:
                origin = "an earlier policy" if first.initial else "scratch"
                if part in snapshots:
                    origin = f"its state after bundle {snapshots[part].bundle}"
                what = part if len(config.algorithm.parts) > 1 else "networks"
                log.info("Training %s %s on %s, from %s.", whose, what, self._device, origin)

    def _pipeline(self, connection: Connection, start: wire.Start, policy: str) -> Pipeline:
        trainer = self._trainers[policy]

        async def train(
            bundle: Bundle, peer: Tensors | None, parts: Sequence[PartName]
        ) -> dict[PartName, Outcome]:
            try:
                with blamed(self._link.config.algo.name):
                    outcomes = await self._compute(trainer.train, bundle, peer, parts)
            except (Diverged, UserError) as error:  # which a restart would only meet again
                await self._link.ask(wire.Fail(reason=str(error)[: wire.MAX_TEXT]), wire.Done)
                raise
            self._link.weights_version = max(self._link.weights_version, bundle.number)
            return outcomes

        due = {part: start.positions[policy][part].next_bundle for part in trainer.parts}
        return Pipeline(connection, policy, due, trainer.peers, self._stage, train)

    async def _stage(self, bundle: Bundle) -> Bundle:
        def stage() -> Bundle:
            make_current(self._device)
            return staged(bundle)

        return await asyncio.to_thread(stage) if self._device.type == "cuda" else bundle

    async def _compute(self, function: Callable[..., T], *arguments: object) -> T:
        """Run on the training thread, so that heartbeats and signals are not held up."""
        result = asyncio.wrap_future(self._worker.submit(function, *arguments))
        try:
            # Counted in beats, so that time spent frozen or suspended does not count.
            for _ in range(int(STUCK_SECONDS / wire.BEAT_SECONDS)):
                if (await asyncio.wait([result], timeout=wire.BEAT_SECONDS))[0]:
                    return result.result()
        finally:
            result.cancel()
        raise RunFailed(f"The learner has been stuck on one bundle for {STUCK_SECONDS:g} s.")

    async def _hand_over(self) -> None:
        await self._link.ask(wire.AskSnapshot(), wire.Done)


def _newest_snapshots(
    positions: dict[PartName, wire.Position], earlier: Trainer | None
) -> dict[PartName, Snapshot]:
    snapshots = {}
    for part, position in positions.items():
        if position.snapshot:
            snapshots[part] = position.snapshot
        if earlier and part in earlier.parts:
            own = earlier.snapshot(part)
            # If it is far ahead, the broker is back from a backup, whose state must win.
            oldest = position.snapshot.bundle if position.snapshot else 0
            if oldest <= own.bundle < position.next_bundle + MAX_AHEAD:
                snapshots[part] = own
    return snapshots
