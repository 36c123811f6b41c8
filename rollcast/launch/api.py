"""Starts a run from ordinary code, which may be a notebook with its own event loop."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from rollcast import settings
from rollcast.launch.callbacks import Callback, EvaluationRelay
from rollcast.launch.display import Display
from rollcast.launch.in_process import env_objects
from rollcast.launch.in_process.env_objects import EnvObject
from rollcast.launch.in_process.imports import Imports
from rollcast.launch.launcher import launch
from rollcast.launch.placement import ASKED_FOR, Placement
from rollcast.shared.code import classes
from rollcast.shared.code.importing import require_main_guard
from rollcast.shared.config import layers
from rollcast.shared.errors import UserError
from rollcast.shared.process.lifecycle import hurried

_POLL_SECONDS = 0.05


def train(
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    env: object = None,
    algo: str | type | None = None,
    actors: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    run_dir: str | Path | None = None,
    init: str | Path | None = None,
    demos: str | Path | None = None,
    bind: str | None = None,
    http: str | None = None,
    dashboard: str | None = None,
    device: str = "auto",
    keys: str | Path | None = None,
    on: Literal["local", "ray"] = "local",
    ray_address: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
    accept_env_change: bool = False,
    in_process: bool | None = None,
    callback: Callback | None = None,
) -> Path:
    """Train an agent as `rollcast train` does, or continue a run.

    Args:
        config: A config file, a recipe's name, or a mapping with the same keys as a file.
        env: An environment's id or `"file.py:factory"`; or an environment itself, or a class or
            function that makes one.
        algo: An algorithm's name, `"file.py:Class"` or a class. By default it is chosen to suit
            the action space.
        actors: The number of actor processes.
        steps: The run's total of training steps. Raise it to train a finished run further.
        seed: The seed from which all of the run's random streams are derived.
        run_dir: Where the run is stored. If it holds a run already, that run continues.
        init: A run or a clone whose policy the new run starts from.
        demos: Demonstrations to mix into replay.
        bind: The broker's address, for roles on other hosts.
        http: `HOST:PORT` at which to serve metrics to Prometheus.
        dashboard: `HOST:PORT` at which to serve the live dashboard.
        device: Where the learners train: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`, or
            several, as in `"cuda:0,cuda:1"`. `"auto"` takes a CUDA GPU if there is one.
        keys: The folder that `rollcast keygen` made, which is needed off loopback.
        on: Whether the roles run on this machine or on Ray.
        ray_address: The Ray cluster's address.
        overrides: Config keys, as with `--set`. For example, `{"algo.gamma": 0.98}`.
        quiet: Print no progress.
        accept_env_change: Continue a run although its environment's code has changed.
        in_process: Train in this process alone. By default that happens only if other processes
            cannot import `env` or `algo`.
        callback: Gets each `Evaluation`, on the caller's thread, and stops the run by returning
            True. If it raises, the run is checkpointed and stopped, and the exception is raised
            here.

    Returns:
        The run directory.

    Raises:
        UserError: There is a mistake in the arguments, the config or the environment.
        RunFailed: The run could not go on. In process, an exception from your own code is raised
            as it is instead.
    """
    require_main_guard()
    flags = settings.Flags(None, algo, actors, steps, seed, run_dir, init, demos, accept_env_change)
    imports, display = Imports(), Display(quiet=quiet)
    changes = layers.flatten(overrides or {})

    def request_for(env: object) -> tuple[settings.Request, EnvObject | None, str]:
        given = env_objects.of(env)
        why = _why_in_process(in_process, given, algo)
        env_id = given.id if given else env if isinstance(env, str) else None
        own = replace(flags, env=env_id, in_process=bool(why))
        return settings.request(config, own, [changes]), given, why

    request, given, why = request_for(env)
    if env is None and env_objects.of(named := request.config().env.id):  # by a recipe, say
        changes.pop("env.id", None)
        request, given, why = request_for(named)
    if given and request.config().env.id != given.id:
        raise UserError("The environment is given twice: as `env`, and as env.id in `overrides`.")
    placement = Placement(
        bind, http, device, Path(keys) if keys else None, on, ray_address, dashboard, why
    )
    _require_usable(callback, request)
    relay = EvaluationRelay(callback)
    if placement.in_process:
        from rollcast.launch.in_process.launcher import launch_in_process  # which imports torch

        with imports.undone(request.config()):
            path = launch_in_process(request, placement, display, given, relay)
    else:
        path = run_blocking(request, placement, display, relay)
    relay.raise_any_error()
    return path


def _require_usable(callback: object, request: settings.Request) -> None:
    if callback is None:
        return
    if not callable(callback):
        raise UserError(
            f"callback is a function that takes an evaluation, not a {type(callback).__name__}."
        )
    if not request.config().eval.interval:
        raise UserError("callback gets evaluations, and eval.interval is 0. Raise it.")


def _why_in_process(wanted: bool | None, env: EnvObject | None, algo: str | type | None) -> str:
    """As `Placement.in_process` has it."""
    private = [env.name] if env and not env.is_importable else []
    if isinstance(algo, type):
        is_importable = classes.is_importable(classes.path_of(algo))
        # A script's class can be found by the script's path, but importing a script runs it.
        if not is_importable or (algo.__module__ == "__main__" and wanted is None):
            private.append(algo.__name__)
    if not private:
        return ASKED_FOR if wanted else ""
    cause = f"Other processes cannot import {' or '.join(private)}"
    if wanted is False:
        raise UserError(
            f"{cause}, so in_process cannot be False. "
            'Put a class or a function in a file, and name it as "file.py:Name".'
        )
    return f"{cause}, so the run stays in this process"


def run_blocking(
    request: settings.Request,
    placement: Placement,
    display: Display,
    relay: EvaluationRelay | None = None,
) -> Path:
    """An interruption stops the run in good order, and is raised again afterwards."""
    require_main_guard()
    interrupted, finished = threading.Event(), threading.Event()
    evaluations = relay or EvaluationRelay()

    async def main() -> Path:
        stop = asyncio.Event()
        launcher = asyncio.create_task(launch(request, placement, display, stop, evaluations))
        while not (await asyncio.wait([launcher], timeout=0.1))[0]:
            if interrupted.is_set():
                stop.set()
        return launcher.result()

    def run() -> Path:
        try:
            return asyncio.run(main())
        finally:
            finished.set()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        result = thread.submit(run)
        # This polls. An interruption inside a wait could leave a lock held that the thread needs.
        try:
            is_over = False
            while not is_over:
                time.sleep(_POLL_SECONDS)
                is_over = finished.is_set()
                is_over |= evaluations.deliver()
        finally:
            interrupted.set()
            while not finished.is_set():
                try:
                    time.sleep(_POLL_SECONDS)
                except KeyboardInterrupt:
                    hurried.set()
            hurried.clear()
        return result.result()
