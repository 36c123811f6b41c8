"""The learner loop: while a bundle is learnt, the last is reported and the next is on its way."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from rollcast.shared.data.bundle import Bundle, Outcome
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.protocol import wire
from rollcast.shared.records import PEER, PartName, Tensors
from rollcast.shared.telemetry.logs import note_progress
from rollcast.shared.transport.connection import Connection

Learn = Callable[[PartName, Bundle, Tensors | None], Awaitable[Outcome]]
Stage = Callable[[Bundle], Awaitable[Bundle]]


class Pipeline:
    """One policy over one connection. `due` has the next bundle of each half that is held here."""

    def __init__(
        self,
        connection: Connection,
        policy: str,
        due: dict[PartName, int],
        stage: Stage,
        learn: Learn,
    ) -> None:
        self._connection = connection
        self._policy = policy
        self._due = due
        self._stage, self._learn = stage, learn
        # The broker lets only two bundles be unreported, which bounds both queues.
        self._bundles: asyncio.Queue[Bundle] = asyncio.Queue()
        self._reports: asyncio.Queue[wire.Report] = asyncio.Queue()
        self._shared: dict[PartName, Tensors] = {}  # weights that their peer has yet to take

    async def run(self) -> None:
        elsewhere = [PEER[part] for part in self._due if PEER[part] not in self._due]
        await first_of(self._fetch(), self._train(), self._report(), *map(self._follow, elsewhere))

    async def _fetch(self) -> None:
        for number in itertools.count(min(self._due.values())):
            request = wire.FetchBundle(policy=self._policy, number=number)
            delivery = await self._connection.ask(request, wire.Delivery)
            self._bundles.put_nowait(await self._stage(delivery.bundle))

    async def _train(self) -> None:
        while True:
            bundle = await self._bundles.get()
            for part in [part for part, due in self._due.items() if due <= bundle.number]:
                outcome = await self._learn(part, bundle, self._shared.pop(PEER[part], None))
                self._shared[part] = outcome.weights
                self._reports.put_nowait(
                    wire.Report(
                        policy=self._policy, part=part, bundle=bundle.number, outcome=outcome
                    )
                )

    async def _report(self) -> None:
        while True:
            await self._connection.ask(await self._reports.get(), wire.Done)
            note_progress()

    async def _follow(self, part: PartName) -> None:
        version = 0
        while True:
            request = wire.FetchWeights(policy=self._policy, part=part, newer_than=version)
            weights = await self._connection.ask(request, wire.Weights)
            version, self._shared[part] = weights.version, weights.tensors
