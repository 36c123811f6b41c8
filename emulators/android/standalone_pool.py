"""A pool of a config's devices, for when there is no broker to lease them."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.fleet import ListedFleet
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.pool import DevicePool
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import UserError
from rollcast.shared.saved_frames import save_frame

log = logging.getLogger(__name__)

FRAMES = Path("frames")


@contextlib.asynccontextmanager
async def standalone_pool(
    game: Game, settings: AndroidSettings, most: int, seed: int
) -> AsyncIterator[DevicePool]:
    usable = await asyncio.to_thread(_reachable, settings) if settings.devices else settings.names
    names = usable[:most]
    pool = DevicePool(game, settings, len(names), seed, _save_here)
    try:
        pool.hold(names)
        yield pool
    finally:
        await pool.close()


def _reachable(settings: AndroidSettings) -> Sequence[str]:
    fleet, problems = ListedFleet(settings), {}
    for name in settings.devices:
        try:
            fleet.reach(name).connect()
        except DeviceError as error:
            problems[name] = f"{name}: {error}."
    if len(problems) == len(settings.devices):
        raise UserError(f"{problems[settings.devices[0]]} Start it, or change android.devices.")
    for problem in problems.values():
        log.warning("%s It is left out.", problem)
    return [name for name in settings.devices if name not in problems]


def _save_here(device: str, why: str, png: bytes) -> None:
    try:
        log.warning("%s: saved %s.", device, save_frame(FRAMES, device, why, png))
    except OSError as error:
        log.warning("%s: cannot save a frame in %s: %s.", device, FRAMES, error.strerror)
