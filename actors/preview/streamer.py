"""Sends the previews that dashboards subscribe to, and carries out their commands."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from typing import Protocol

from rollcast.shared.protocol import wire
from rollcast.shared.protocol.previews import (
    EXPIRY_SECONDS,
    EnvCommand,
    Subscription,
    Tile,
    period_of,
)
from rollcast.shared.transport.connection import Refusal
from rollcast.shared.transport.link import Link

log = logging.getLogger(__name__)


class PreviewSource(Protocol):
    def set_subscriptions(self, subscriptions: Sequence[Subscription]) -> None:
        """Replace all the earlier subscriptions with these."""

    def execute(self, command: EnvCommand) -> None: ...

    async def tiles(self, subscriptions: Sequence[Subscription]) -> tuple[list[Tile], float]:
        """A tile for each subscription, and the CPU seconds that making them took."""


class PreviewStreamer:
    def __init__(self, link: Link, source: PreviewSource) -> None:
        self._link, self._source = link, source
        self._subscriptions: list[Subscription] = []
        self._share = 0.0
        self._changed = asyncio.Event()
        self._expiry: asyncio.TimerHandle | None = None
        # With the time of its last tile.
        self._shown: dict[str, tuple[Subscription, float]] = {}
        self._next_allowed: float | None = None  # no tile is made before this, to limit CPU use

    async def run(self) -> None:
        self._link.on_pulse = self._hear
        try:
            while True:
                await self._show(await self._next_due())
        finally:
            self._link.on_pulse = lambda pulse: None
            self._set_subscriptions([])

    def _hear(self, pulse: wire.Pulse) -> None:
        self._share = pulse.picture_share
        self._set_subscriptions(pulse.subscriptions)
        for command in pulse.commands:
            self._source.execute(command)

    def _set_subscriptions(self, subscriptions: list[Subscription]) -> None:
        """Subscriptions expire here too, so that losing the broker ends a device's takeover."""
        if self._expiry:
            self._expiry.cancel()
        if subscriptions:
            self._expiry = asyncio.get_running_loop().call_later(
                EXPIRY_SECONDS, self._set_subscriptions, []
            )
        if subscriptions or self._subscriptions:
            self._source.set_subscriptions(subscriptions)
        if subscriptions != self._subscriptions:
            self._subscriptions = subscriptions
            self._shown = {w.id: self._shown[w.id] for w in subscriptions if w.id in self._shown}
            self._changed.set()

    async def _next_due(self) -> list[Subscription]:
        while True:
            self._changed.clear()
            times, now = list(map(self._due_at, self._subscriptions)), time.monotonic()
            if due := [
                subscription
                for subscription, at in zip(self._subscriptions, times, strict=True)
                if at <= now
            ]:
                return due
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(times) - now if times else None):
                    await self._changed.wait()

    def _due_at(self, subscription: Subscription) -> float:
        """When its next tile is due. A device that is taken over is exempt from the CPU limit."""
        last, when = self._shown.get(subscription.id, (None, 0.0))
        due = when + period_of(subscription) if last == subscription else 0
        return due if subscription.is_taken else max(due, self._next_allowed or 0)

    async def _show(self, subscriptions: list[Subscription]) -> None:
        started = time.monotonic()
        self._shown |= {subscription.id: (subscription, started) for subscription in subscriptions}
        tiles, cost = await self._source.tiles(subscriptions)
        if self._next_allowed is None:  # the first pictures include imports, so do not count
            self._next_allowed = started
        elif self._share and not all(subscription.is_taken for subscription in subscriptions):
            self._next_allowed = started + cost / self._share
        try:
            await self._link.ask(wire.Show(tiles=tiles), wire.Done)
        except Refusal as refusal:
            log.warning("%s", refusal)
