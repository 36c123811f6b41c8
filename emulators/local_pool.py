"""A pool in this very process, for rollcast's own worlds, whose insides can then be looked at."""

from rollcast.emulators.adapters.base import EnvBatch
from rollcast.emulators.pool import Event, Move
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.records import Array


class LocalPool:
    def __init__(self, batch: EnvBatch, seed: int) -> None:
        self.spec, self.size, self.agents_per_env = batch.spec, batch.size, batch.agents_per_env
        self._batch = batch
        self._stage_weights = StageWeights()
        self._moves: list[Move] = []
        self._is_resetting = True
        self._seed: int | None = seed

    def send(self, slots: Array, actions: Array) -> None:
        self._moves.append((slots, actions))

    def set_stage_weights(self, stage_weights: StageWeights) -> None:
        self._stage_weights = stage_weights

    async def poll(self) -> list[Event]:
        moves, self._moves = self._moves, []
        if self._is_resetting:
            self._is_resetting = False
            return self._batch.reset(self._seed, self._stage_weights)
        return self._batch.step(moves, self._stage_weights)

    def pause(self) -> None:
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        self._is_resetting, self._seed = True, seed

    async def close(self) -> None:
        self._batch.close()
