"""Runs the launcher from ordinary code, which may be a notebook with its own event loop."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from rollcast import settings
from rollcast.launch.display import Display
from rollcast.launch.launcher import launch
from rollcast.launch.placement import Placement
from rollcast.shared.code.importing import require_main_guard
from rollcast.shared.config import layers
from rollcast.shared.process.lifecycle import hurried


def train(
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    env: str | None = None,
    algo: str | None = None,
    actors: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    run_dir: str | Path | None = None,
    init: str | Path | None = None,
    demos: str | Path | None = None,
    bind: str | None = None,
    http: str | None = None,
    dashboard: str | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    keys: str | Path | None = None,
    on: Literal["local", "ray"] = "local",
    ray_address: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
    accept_env_change: bool = False,
) -> Path:
    """Do what `rollcast train` does, and return the run directory.

    `config` is a file, a recipe's name or a mapping. `overrides` is `--set`, as in
    `{"algo.gamma": 0.98}`. Raises UserError for a mistake, and RunFailed if the run fails.
    """
    flags = settings.Flags(env, algo, actors, steps, seed, run_dir, init, demos, accept_env_change)
    request = settings.request(config, flags, [layers.flatten(overrides or {})])
    placement = Placement(
        bind, http, device, Path(keys) if keys else None, on, ray_address, dashboard
    )
    return run_blocking(request, placement, Display(quiet=quiet))


def run_blocking(request: settings.Request, placement: Placement, display: Display) -> Path:
    """An interruption stops the run in good order, and is raised again afterwards."""
    require_main_guard()
    interrupted = threading.Event()

    async def main() -> Path:
        stop = asyncio.Event()
        launcher = asyncio.create_task(launch(request, placement, display, stop))
        while not (await asyncio.wait([launcher], timeout=0.1))[0]:
            if interrupted.is_set():
                stop.set()
        return launcher.result()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        result = thread.submit(asyncio.run, main())
        try:
            concurrent.futures.wait([result])
        finally:
            interrupted.set()
            while not result.done():
                try:
                    concurrent.futures.wait([result])
                except KeyboardInterrupt:
                    hurried.set()
            hurried.clear()
        return result.result()
