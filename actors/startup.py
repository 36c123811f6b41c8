"""What actors and evaluators both do first: open a pool, and get torch ready."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator

from rollcast.emulators.environments import require_android, tabs_of
from rollcast.emulators.pool import Pool
from rollcast.emulators.simulator.messages import Owner
from rollcast.emulators.simulator.pool import SimulatorPool
from rollcast.shared.config.env_kinds import Android, Browser
from rollcast.shared.transport.link import Link


@contextlib.asynccontextmanager
async def declared_pool(link: Link, count: int, seed: int) -> AsyncIterator[Pool]:
    """The run's environments, once the broker has accepted their spec."""
    link.meter.stopwatch.enter("wait_for_start")
    match link.config.env_kind:
        case Android():
            require_android()
            from rollcast.actors.device_leases import leased_pool

            async with leased_pool(link, count, seed) as devices:
                yield devices
        case Browser():
            async with tabs_of(link.config, seed, waits_for_port=True) as tabs:
                await link.declare(tabs.spec)
                yield tabs
        case _:
            member = Owner(run_id=link.welcome.run_id, name=link.welcome.name)
            async with SimulatorPool(link.config, count, seed, link.meter, member=member) as pool:
                await link.declare(pool.spec, pool.code)
                yield pool


async def load_torch() -> None:
    """Importing it takes seconds, so that happens after joining, and beside the heartbeats."""
    await asyncio.to_thread(importlib.import_module, "rollcast.actors.policies.network")
    import torch

    torch.set_num_threads(1)  # here, on the thread that acts, since OpenMP keeps this by thread
