"""Watches a person who plays on the device itself."""

import contextlib
import sys
from collections.abc import Generator
from functools import partial

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.display import viewport
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.fleet import ListedFleet
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Waiter
from rollcast.emulators.android.teleop.demonstration import episodes_played
from rollcast.emulators.android.teleop.touch_decoder import TouchDecoder
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.records import Array


def human_episodes(game: Game, settings: AndroidSettings) -> Generator[Array, None, None]:
    """Until Ctrl-C."""
    if not settings.devices:
        raise UserError("--human needs a device that a person can reach. Set android.devices.")
    name = settings.devices[0]
    adb = ListedFleet(settings).reach(name)
    try:
        with (
            contextlib.closing(Device(adb, settings, game.profile.play.period)) as device,
            contextlib.closing(TouchDecoder(adb)) as decoder,
        ):
            controls = DeviceControls(device, game.screen_reader, Waiter())
            print(f"Play on {name}. Ctrl-C ends the recording.", file=sys.stderr, flush=True)
            yield from episodes_played(
                game, controls, lambda: partial(decoder.spots, viewport(adb)), joins=False
            )
    except KeyboardInterrupt:
        return
    except DeviceError as error:
        raise RunFailed(f"{name}: {error}.") from None
