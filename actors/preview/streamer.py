"""Does what dashboards wish of a member's environments. Unwatched, it only waits."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from typing import Protocol

from rollcast.shared.protocol import wire
from rollcast.shared.protocol.previews import (
    LAPSE_SECONDS,
    EnvCommand,
    Subscription,
    Tile,
    period_of,
)
from rollcast.shared.transport.connection import Refusal
from rollcast.shared.transport.link import Link

log = logging.getLogger(__name__)


class PreviewSource(Protocol):
    def grant(self, wishes: Sequence[Subscription]) -> None:
        """These are all that hold from now on."""

    def obey(self, order: EnvCommand) -> None: ...

    async def tiles(self, wishes: Sequence[Subscription]) -> tuple[list[Tile], float]:
        """With what they cost, in CPU seconds."""


class PreviewStreamer:
    def __init__(self, link: Link, exhibit: PreviewSource) -> None:
        self._link, self._exhibit = link, exhibit
        self._wishes: list[Subscription] = []
        self._share = 0.0
        self._changed = asyncio.Event()
        self._lapse: asyncio.TimerHandle | None = None
        self._shown: dict[str, tuple[Subscription, float]] = {}  # and when
        self._rested: float | None = None  # when what the last pictures cost has been made up

    async def run(self) -> None:
        self._link.on_pulse = self._hear
        try:
            while True:
                await self._show(await self._next_due())
        finally:
            self._link.on_pulse = lambda pulse: None
            self._take([])

    def _hear(self, pulse: wire.Pulse) -> None:
        self._share = pulse.picture_share
        self._take(pulse.wishes)
        for order in pulse.orders:
            self._exhibit.obey(order)

    def _take(self, wishes: list[Subscription]) -> None:
        """They lapse without a broker too, so that no device is left in nobody's hands."""
        if self._lapse:
            self._lapse.cancel()
        if wishes:
            self._lapse = asyncio.get_running_loop().call_later(LAPSE_SECONDS, self._take, [])
        if wishes or self._wishes:
            self._exhibit.grant(wishes)
        if wishes != self._wishes:
            self._wishes = wishes
            self._shown = {w.id: self._shown[w.id] for w in wishes if w.id in self._shown}
            self._changed.set()

    async def _next_due(self) -> list[Subscription]:
        while True:
            self._changed.clear()
            times, now = list(map(self._due_at, self._wishes)), time.monotonic()
            if due := [wish for wish, at in zip(self._wishes, times, strict=True) if at <= now]:
                return due
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(times) - now if times else None):
                    await self._changed.wait()

    def _due_at(self, wish: Subscription) -> float:
        """A person at a device's controls is not made to wait for the others' pictures."""
        last, when = self._shown.get(wish.id, (None, 0.0))
        due = when + period_of(wish) if last == wish else 0
        return due if wish.is_taken else max(due, self._rested or 0)

    async def _show(self, wishes: list[Subscription]) -> None:
        started = time.monotonic()
        self._shown |= {wish.id: (wish, started) for wish in wishes}
        tiles, cost = await self._exhibit.tiles(wishes)
        if self._rested is None:  # the first pictures pay for imports, which is forgiven
            self._rested = started
        elif self._share and not all(wish.is_taken for wish in wishes):
            self._rested = started + cost / self._share
        try:
            await self._link.ask(wire.Show(tiles=tiles), wire.Done)
        except Refusal as refusal:
            log.warning("%s", refusal)
