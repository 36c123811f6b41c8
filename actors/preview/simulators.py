"""An actor's simulators or tabs, as a dashboard sees them."""

from collections.abc import Sequence

import numpy as np

from rollcast.actors.collector import Collector
from rollcast.emulators.browser.pool import TabPool
from rollcast.emulators.simulator.pool import EnvFailure, SimulatorPool
from rollcast.shared.protocol.previews import MAX_PLACES, EnvCommand, Subscription, Tile
from rollcast.shared.records import Array, printable

_NUMBERS_SHOWN = 6  # of an action


class SimulatorPreviews:
    def __init__(self, collector: Collector, pool: SimulatorPool | TabPool) -> None:
        self._rollout, self._adder, self._pool = collector.rollout, collector.adder, pool
        self._stages = collector.config.curriculum.names
        self._no_picture = "It is in a tab of its own." if isinstance(pool, TabPool) else None

    def places(self) -> list[int]:
        if isinstance(self._pool, SimulatorPool):
            return list(range(min(MAX_PLACES, self._pool.size // self._pool.seats)))
        return sorted(self._rollout.matches)[:MAX_PLACES]

    def grant(self, wishes: Sequence[Subscription]) -> None:
        """Only a device can be taken over."""

    def obey(self, order: EnvCommand) -> None:
        if order.is_restart and (place := _place_of(order.id)) in self.places():
            self._pool.restart(place)

    async def tiles(self, wishes: Sequence[Subscription]) -> tuple[list[Tile], float]:
        wishes = [wish for wish in wishes if _place_of(wish.id) in self._rollout.matches]
        glanced = None
        if wishes and isinstance(self._pool, SimulatorPool) and not self._no_picture:
            try:
                glanced = await self._pool.glance([(_place_of(w.id), w.detail) for w in wishes])
            except EnvFailure as failure:  # and it is never asked again, since that may crash it
                self._no_picture = printable(f"It cannot be rendered: {failure}", 300)
        pictures = glanced.pictures if glanced else [None] * len(wishes)
        return list(map(self._tile, wishes, pictures)), glanced.cost if glanced else 0

    def _tile(self, wish: Subscription, picture: Array | None) -> Tile:
        rollout, place = self._rollout, _place_of(wish.id)
        tile = Tile(id=wish.id, status="playing", picture=picture, no_picture=self._no_picture)
        if self._stages and (match := rollout.matches.get(place)):
            tile.status = f"stage {self._stages[match.stage]}"
        if learner := rollout.first_learner_in(place):
            side, slot = learner
            tile.score, tile.steps = float(rollout.scores[slot]), int(rollout.lengths[slot])
            tile.action = _in_words(self._adder.last_action(side, slot))
        return tile


def _place_of(tile: str) -> int:
    return int(tile.rpartition(".")[2])


def _in_words(action: Array) -> str:
    numbers = np.ravel(action).tolist()
    shown = [f"{n:z.2f}" if isinstance(n, float) else str(n) for n in numbers[:_NUMBERS_SHOWN]]
    return ", ".join([*shown, *["…"] * (len(numbers) > _NUMBERS_SHOWN)])
