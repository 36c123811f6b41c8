"""A pool of a config's devices, for when there is no broker to lease them."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from pathlib import Path

from rollcast.broker.storage.frames import save_frame
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.device_pool import DevicePool
from rollcast.emulators.android.fleet import ListedFleet
from rollcast.emulators.android.game import Game
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import UserError

log = logging.getLogger(__name__)

FRAMES = Path("frames")


@contextlib.asynccontextmanager
async def own_devices(
    game: Game, settings: AndroidSettings, most: int, seed: int
) -> AsyncIterator[DevicePool]:
    names = settings.names[:most]
    if settings.devices:
        await asyncio.to_thread(require_reachable, settings, names)
    pool = DevicePool(game, settings, len(names), seed, save_here)
    try:
        pool.hold(names)
        yield pool
    finally:
        await pool.close()


def require_reachable(settings: AndroidSettings, names: tuple[str, ...]) -> None:
    fleet = ListedFleet(settings)
    for name in names:
        try:
            fleet.reach(name).connect()
        except DeviceError as error:
            raise UserError(f"{name}: {error}. Start it, or change android.devices.") from None


def save_here(device: str, why: str, png: bytes) -> None:
    try:
        log.warning("%s: saved %s.", device, save_frame(FRAMES, device, why, png))
    except OSError as error:
        log.warning("%s: cannot save a frame in %s: %s.", device, FRAMES, error.strerror)
