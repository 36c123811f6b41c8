"""Devices as a dashboard sees them, whether a run is playing on them or not."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.teleop.takeover import Takeover
from rollcast.emulators.android.vision import marks
from rollcast.emulators.android.vision.screen_reader import ScreenReader, View
from rollcast.emulators.thumbnails import encoded
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.previews import EnvCommand, Subscription, Tile

_MAX_MARKS, _MAX_BUTTONS = 256, 9


class Glimpse(NamedTuple):
    tile: Tile  # with no picture yet
    device: Device | None
    sight: ScreenReader | None
    read: tuple[View, dict[str, Reading]] | None = None  # of the present, if that is at hand


class Post(Protocol):
    """Whatever thread has a device."""

    console: Takeover

    def glimpse(self) -> Glimpse: ...


class DevicePreviews:
    def __init__(self, posts: Callable[[], Mapping[str, Post]]) -> None:
        self._posts = posts

    def grant(self, wishes: Sequence[Subscription]) -> None:
        by_name = {wish.id: wish for wish in wishes}
        for name, post in self._posts().items():
            post.console.grant(by_name.get(name))

    def obey(self, order: EnvCommand) -> None:
        if post := self._posts().get(order.id):
            post.console.obey(order)

    async def tiles(self, wishes: Sequence[Subscription]) -> tuple[list[Tile], float]:
        posts = self._posts()

        def make() -> tuple[list[Tile], float]:
            started = time.thread_time()
            tiles = [_tile(posts[wish.id], wish) for wish in wishes if wish.id in posts]
            return tiles, time.thread_time() - started

        return await asyncio.to_thread(make)


def _tile(post: Post, wish: Subscription) -> Tile:
    tile, device, sight, read = post.glimpse()
    tile.is_device, tile.recorded = True, post.console.recorded
    if not (frame := device.capture.newest if device else None):
        tile.no_picture = "It is not connected."
        return tile
    image = read[0].image if read else frame.image
    tile.picture = encoded(image, wish.detail)
    if sight:
        profile = sight.profile
        held = dict.fromkeys(name for own in profile.actions.values() for name in own)
        tile.buttons = {name: profile.spot(name) for name in list(held)[:_MAX_BUTTONS]}
        with contextlib.suppress(UserError):  # a user's readout that fails must not cost the rest
            view = read[0] if read else sight.view(image)
            reads = marks.judged(profile, read[1] if read else sight.readings(view))
            tile.marks = marks.marks_of(profile, view.screen, reads)[:_MAX_MARKS]
    return tile
