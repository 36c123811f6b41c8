"""The learner loop: while a bundle is learnt, the last is reported and the next is on its way."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Sequence

from rollcast.shared.data.bundle import Bundle, Outcome
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.protocol import wire
from rollcast.shared.records import PartName, Tensors
from rollcast.shared.telemetry.logs import note_progress
from rollcast.shared.transport.connection import Connection

Train = Callable[[Bundle, Tensors | None, Sequence[PartName]], Awaitable[dict[PartName, Outcome]]]
Stage = Callable[[Bundle], Awaitable[Bundle]]


class Pipeline:
    """One policy over one connection."""

    def __init__(
        self,
        connection: Connection,
        policy: str,
        due: dict[PartName, int],
        peers: Sequence[PartName],
        stage: Stage,
        train: Train,
    ) -> None:
        """`due` has the next bundle of each part that is trained here. `peers` are elsewhere."""
        self._connection = connection
        self._policy = policy
        self._due, self._peers = due, peers
        self._stage, self._train = stage, train
        # The broker lets only two bundles be unreported, which bounds all three.
        self._bundles: asyncio.Queue[Bundle] = asyncio.Queue()
        self._reports: asyncio.Queue[wire.Report] = asyncio.Queue()
        self._peer_weights: list[wire.Weights] = []  # that have yet to be taken, oldest first

    async def run(self) -> None:
        await first_of(
            self._fetch(), self._learn(), self._report(), *map(self._follow, self._peers)
        )

    async def _fetch(self) -> None:
        for number in itertools.count(min(self._due.values())):
            request = wire.FetchBundle(policy=self._policy, number=number)
            delivery = await self._connection.ask(request, wire.Delivery)
            self._bundles.put_nowait(await self._stage(delivery.bundle))

    async def _learn(self) -> None:
        while True:
            bundle = await self._bundles.get()
            parts = [part for part, due in self._due.items() if due <= bundle.number]
            outcomes = await self._train(bundle, self._take_peer_weights(bundle), parts)
            for part, outcome in outcomes.items():
                self._reports.put_nowait(
                    wire.Report(
                        policy=self._policy, part=part, bundle=bundle.number, outcome=outcome
                    )
                )

    def _take_peer_weights(self, bundle: Bundle) -> Tensors | None:
        """The newest, but never a network that has already been trained on this rollout."""
        taken = None
        while self._peer_weights:
            if bundle.sequences and self._peer_weights[0].version >= bundle.number:
                break
            taken = self._peer_weights.pop(0).tensors
        return taken

    async def _report(self) -> None:
        while True:
            await self._connection.ask(await self._reports.get(), wire.Done)
            note_progress()

    async def _follow(self, part: PartName) -> None:
        version = 0
        while True:
            request = wire.FetchWeights(policy=self._policy, part=part, newer_than=version)
            weights = await self._connection.ask(request, wire.Weights)
            version = weights.version
            self._peer_weights.append(weights)
