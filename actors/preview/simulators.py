"""An actor's simulators or tabs, as a dashboard sees them."""

from collections.abc import Sequence

import numpy as np

from rollcast.actors.collector import Collector
from rollcast.emulators.browser.pool import TabPool
from rollcast.emulators.simulator.pool import EnvFailure, SimulatorPool
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.previews import MAX_PREVIEWED_ENVS, EnvCommand, Subscription, Tile
from rollcast.shared.records import Array, printable

_NUMBERS_SHOWN = 6  # of an action


class SimulatorPreviews:
    def __init__(self, collector: Collector, pool: SimulatorPool | TabPool) -> None:
        self._env_loop, self._adder, self._pool = collector.env_loop, collector.adder, pool
        self._stages = collector.config.curriculum.names
        self._no_picture = "It is in a tab of its own." if isinstance(pool, TabPool) else None

    def describe(self, heartbeat: wire.Heartbeat) -> None:
        heartbeat.env_indices = self.env_indices()
        if isinstance(self._pool, TabPool):
            heartbeat.tabs = self._pool.tabs
        else:
            heartbeat.hung_seconds = int(self._pool.hung_seconds)

    def env_indices(self) -> list[int]:
        if isinstance(self._pool, SimulatorPool):
            return list(
                range(min(MAX_PREVIEWED_ENVS, self._pool.size // self._pool.agents_per_env))
            )
        return sorted(self._env_loop.matches)[:MAX_PREVIEWED_ENVS]

    def set_subscriptions(self, subscriptions: Sequence[Subscription]) -> None:
        """Nothing to do: only an Android device can be taken over."""

    def execute(self, command: EnvCommand) -> None:
        if command.is_restart and (env_index := _env_index_of(command.id)) in self.env_indices():
            self._pool.restart(env_index)

    async def tiles(self, subscriptions: Sequence[Subscription]) -> tuple[list[Tile], float]:
        subscriptions = [
            subscription
            for subscription in subscriptions
            if _env_index_of(subscription.id) in self._env_loop.matches
        ]
        previews = None
        if subscriptions and isinstance(self._pool, SimulatorPool) and not self._no_picture:
            try:
                previews = await self._pool.render_previews(
                    [(_env_index_of(w.id), w.detail) for w in subscriptions]
                )
            except EnvFailure as failure:  # and it is never asked again, since that may crash it
                self._no_picture = printable(failure.as_sentence("Its render()"), 300)
        pictures = previews.pictures if previews else [None] * len(subscriptions)
        return list(map(self._tile, subscriptions, pictures)), previews.cost if previews else 0

    def _tile(self, subscription: Subscription, picture: Array | None) -> Tile:
        env_loop, env_index = self._env_loop, _env_index_of(subscription.id)
        tile = Tile(
            id=subscription.id, status="playing", picture=picture, no_picture=self._no_picture
        )
        if self._stages and (match := env_loop.matches.get(env_index)):
            tile.status = f"stage {self._stages[match.stage]}"
        if learner := env_loop.first_learner_in(env_index):
            side, slot = learner
            tile.episode_return, tile.steps = (
                float(env_loop.returns[slot]),
                int(env_loop.lengths[slot]),
            )
            tile.action = _in_words(self._adder.last_action(side, slot))
        return tile


def _env_index_of(tile: str) -> int:
    return int(tile.rpartition(".")[2])


def _in_words(action: Array) -> str:
    numbers = np.ravel(action).tolist()
    shown = [f"{n:z.2f}" if isinstance(n, float) else str(n) for n in numbers[:_NUMBERS_SHOWN]]
    return ", ".join([*shown, *["…"] * (len(numbers) > _NUMBERS_SHOWN)])
