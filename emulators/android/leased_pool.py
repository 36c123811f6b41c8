"""A pool of whichever devices the broker leases to this member."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import numpy as np

from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.pool import DevicePool
from rollcast.emulators.android.teleop.preview import DevicePreviews
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.protocol import wire
from rollcast.shared.transport.link import Link

log = logging.getLogger(__name__)

# A member that cannot reach the broker releases its devices before the broker can lease them to
# another.
LEASE_SECONDS = wire.SILENCE_SECONDS - 2 * wire.BEAT_SECONDS
_MAX_UNSENT_FRAMES = 16
_PARTING_SECONDS = 2.0


class _ProfileChanged(Exception):
    pass


@contextlib.asynccontextmanager
async def open_leased_pool(
    link: Link, size: int, seed: int, stream: Callable[[DevicePreviews], Coroutine[Any, Any, None]]
) -> AsyncIterator[DevicePool]:
    """Open the pool. The `with` block ends early if the broker restarts with another profile.

    `stream` sends the devices' previews for as long as the pool is open.
    """
    config = link.config
    profile = (await link.ask(wire.FetchGame(), wire.GameReply)).profile
    game = await asyncio.to_thread(Game, profile, config, is_training=link.role == "actor")
    await link.declare(game.spec)
    unsent: deque[wire.SaveFrame] = deque(maxlen=_MAX_UNSENT_FRAMES)

    def save_frame(device: str, why: str, png: bytes) -> None:
        unsent.append(wire.SaveFrame(device=device, why=why, png=np.frombuffer(png, np.uint8)))

    # This needs no bound: without a broker, a person's takeover of a device expires.
    played: deque[wire.SaveDemonstration] = deque()

    def save_episode(device: str, npz: bytes) -> None:
        played.append(wire.SaveDemonstration(device=device, npz=np.frombuffer(npz, np.uint8)))

    async def send_episodes() -> None:
        while played:
            await link.ask(played[0], wire.Done)
            played.popleft()

    async def send_files() -> None:
        while True:
            await send_episodes()
            while unsent:
                await link.ask(unsent.popleft(), wire.Done)
            await asyncio.sleep(wire.BEAT_SECONDS)

    async def maintain() -> None:
        try:
            renewing = _renew_leases(link, pool, profile.digest())
            await first_of(renewing, send_files(), stream(DevicePreviews(pool.drivers)))
        except Exception as error:
            pool.fail(error)

    pool = DevicePool(game, config.android, size, seed, save_frame, save_episode)
    maintenance = asyncio.create_task(maintain())
    try:
        yield pool
    except _ProfileChanged:
        log.info("The game's profile has changed. Starting afresh.")
    finally:
        maintenance.cancel()
        await pool.close()  # which ends any episode that is being recorded
        try:
            async with asyncio.timeout(_PARTING_SECONDS):
                await send_episodes()
        except TimeoutError:
            log.warning("%d recorded episodes are lost, since the broker is away.", len(played))


async def _renew_leases(link: Link, pool: DevicePool, digest: str) -> None:
    while True:
        held = pool.held()
        try:
            async with asyncio.timeout(LEASE_SECONDS):
                leased = await link.ask(wire.AskDevices(held=held), wire.Devices)
        except TimeoutError:
            leased = wire.Devices(names=[], digest=digest)
        if leased.digest != digest:
            raise _ProfileChanged
        if set(leased.names) - {device.name for device in held}:
            log.info("Leased %s.", ", ".join(leased.names))
        pool.hold(leased.names, leased.parked)
        await asyncio.sleep(wire.BEAT_SECONDS)
