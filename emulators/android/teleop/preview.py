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


class DeviceState(NamedTuple):
    tile: Tile  # with no picture yet
    device: Device | None
    screen_reader: ScreenReader | None
    read: tuple[View, dict[str, Reading]] | None = None  # of the present, if that is at hand


class DeviceHolder(Protocol):
    """Whatever drives a device: an actor's driver, or a dashboard's session."""

    takeover: Takeover

    def state(self) -> DeviceState: ...


class DevicePreviews:
    def __init__(self, holders: Callable[[], Mapping[str, DeviceHolder]]) -> None:
        self._holders = holders

    def set_subscriptions(self, subscriptions: Sequence[Subscription]) -> None:
        by_name = {subscription.id: subscription for subscription in subscriptions}
        for name, holder in self._holders().items():
            holder.takeover.set_subscription(by_name.get(name))

    def execute(self, command: EnvCommand) -> None:
        if holder := self._holders().get(command.id):
            holder.takeover.execute(command)

    async def tiles(self, subscriptions: Sequence[Subscription]) -> tuple[list[Tile], float]:
        holders = self._holders()

        def make() -> tuple[list[Tile], float]:
            started = time.thread_time()
            tiles = [
                _tile(holders[subscription.id], subscription)
                for subscription in subscriptions
                if subscription.id in holders
            ]
            return tiles, time.thread_time() - started

        return await asyncio.to_thread(make)


def _tile(holder: DeviceHolder, subscription: Subscription) -> Tile:
    tile, device, screen_reader, read = holder.state()
    tile.is_device, tile.recorded = True, holder.takeover.recorded
    if not (frame := device.capture.newest if device else None):
        tile.no_picture = "It is not connected."
        return tile
    image = read[0].image if read else frame.image
    tile.picture = encoded(image, subscription.detail)
    if screen_reader:
        profile = screen_reader.profile
        tile.buttons = {name: profile.spot(name) for name in profile.held_buttons[:_MAX_BUTTONS]}
        with contextlib.suppress(UserError):  # a user's readout that fails must not cost the rest
            view = read[0] if read else screen_reader.view(image)
            reads = marks.judged(profile, read[1] if read else screen_reader.readings(view))
            tile.marks = marks.marks_of(profile, view.screen, reads)[:_MAX_MARKS]
    return tile
