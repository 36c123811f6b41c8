"""The open pages: their subscriptions together, and what each has yet to be sent."""

import asyncio
import base64
import contextlib
import time
from dataclasses import dataclass, field
from typing import Any

from rollcast.dashboard.history import History
from rollcast.dashboard.source import DashboardSource, Summary
from rollcast.shared.protocol.previews import (
    MAX_SUBSCRIPTIONS,
    Subscription,
    Tile,
    merged,
    period_of,
)

_SUMMARY_SECONDS = 1.0
_SLOWEST_ROUND = 0.5
_SILENCE_SECONDS = 5.0  # after which a stalled page's subscriptions expire


@dataclass(eq=False)
class Viewer:
    """It is sent an update only after it has answered the last, so nothing ever queues for it."""

    subscriptions: list[Subscription] = field(default_factory=list)
    heard: float = 0.0
    is_ready: asyncio.Event = field(default_factory=asyncio.Event)
    has_news: asyncio.Event = field(default_factory=asyncio.Event)
    sent: dict[str, Tile] = field(default_factory=dict)
    summary: Summary | None = None

    def is_present(self, now: float) -> bool:
        return now - self.heard < _SILENCE_SECONDS

    def has_taken(self, tile: str) -> bool:
        return any(
            subscription.id == tile and subscription.is_taken for subscription in self.subscriptions
        )


class Viewers:
    def __init__(self, source: DashboardSource) -> None:
        self._source = source
        self._viewers: set[Viewer] = set()
        self._changed = asyncio.Event()
        self._summary: Summary | None = None
        self._summary_due = 0.0
        self._listed: list[Tile] = []
        self._tiles: dict[str, Tile] = {}
        self._last_history: History | None = None

    def hear(self, viewer: Viewer, subscriptions: list[Subscription]) -> None:
        now = time.monotonic()
        if subscriptions != viewer.subscriptions or now - viewer.heard > _SILENCE_SECONDS:
            self._changed.set()
        self._viewers.add(viewer)
        viewer.subscriptions, viewer.heard = subscriptions, now
        viewer.is_ready.set()

    def leave(self, viewer: Viewer) -> None:
        self._viewers.discard(viewer)
        self._changed.set()

    def refresh(self) -> None:
        self._summary_due = 0.0
        self._changed.set()

    async def bid_farewell(self) -> None:
        """Send each page how things are left, and wait until it has hung up."""
        if not self._viewers:
            return
        self._summary, self._listed = await self._source.summary(), []
        self._last_history = await self._source.history()
        for viewer in self._viewers:
            viewer.has_news.set()
        while self._summary.is_over and any(v.is_present(time.monotonic()) for v in self._viewers):
            await asyncio.sleep(0.05)

    async def update_for(self, viewer: Viewer) -> dict[str, Any]:
        """Wait until it is ready for one, and there is one."""
        await viewer.is_ready.wait()
        await viewer.has_news.wait()
        viewer.is_ready.clear()
        viewer.has_news.clear()
        own = {
            subscription.id: self._tiles[subscription.id]
            for subscription in viewer.subscriptions
            if subscription.id in self._tiles
        }
        fresh = [tile for key, tile in own.items() if viewer.sent.get(key) is not tile]
        update: dict[str, Any] = {
            "listed": [tile.model_dump(exclude_defaults=True) for tile in self._listed],
            "shown": list(map(_for_a_page, fresh)),
            "taken_by_others": [
                subscription.id
                for other in self._viewers - {viewer}
                if other.is_present(time.monotonic())
                for subscription in other.subscriptions
                if subscription.is_taken
            ],
        }
        if self._summary and self._summary is not viewer.summary:
            update["summary"] = self._summary.model_dump(mode="json")
        if self._last_history:
            update["last_history"] = self._last_history.model_dump(mode="json")
        viewer.sent, viewer.summary = own, self._summary
        return update

    async def run(self) -> None:
        """With nobody listening, it asks the source for nothing."""
        while True:
            self._changed.clear()
            started = time.monotonic()
            present = [each for each in self._viewers if each.is_present(started)]
            wanted = merged(
                subscription for viewer in present for subscription in viewer.subscriptions
            ).values()
            subscriptions = sorted(wanted, key=period_of)[:MAX_SUBSCRIPTIONS]
            await self._go_round(subscriptions, has_viewers=bool(present))
            period = min([_SLOWEST_ROUND, *map(period_of, subscriptions)])
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(
                    started + period - time.monotonic() if present else None
                ):
                    await self._changed.wait()

    async def _go_round(self, subscriptions: list[Subscription], *, has_viewers: bool) -> None:
        self._listed, shown = await self._source.watch(subscriptions)
        kept = {subscription.id for subscription in subscriptions} & {
            tile.id for tile in self._listed
        }
        tiles = self._tiles | {tile.id: tile for tile in shown}
        self._tiles = {key: tile for key, tile in tiles.items() if key in kept}
        if has_viewers and time.monotonic() >= self._summary_due:
            self._summary_due = time.monotonic() + _SUMMARY_SECONDS
            self._summary = await self._source.summary()
        for viewer in self._viewers:
            viewer.has_news.set()


def _for_a_page(tile: Tile) -> dict[str, Any]:
    plain = tile.model_dump(mode="json", exclude={"picture"})
    if tile.picture is not None:
        data = tile.picture.tobytes()
        kind = "png" if data.startswith(b"\x89PNG") else "jpeg"
        plain["picture"] = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return plain
