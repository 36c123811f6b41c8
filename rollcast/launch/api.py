"""Starts a run from ordinary code, which may be a notebook with its own event loop."""

import asyncio
import concurrent.futures
import threading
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
    device: Literal["auto", "cpu", "cuda"] = "auto",
    keys: str | Path | None = None,
    on: Literal["local", "ray"] = "local",
    ray_address: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
    accept_env_change: bool = False,
    in_process: bool | None = None,
    callback: Callback | None = None,
) -> Path:
    """Do what `rollcast train` does, and return the run directory.

    `config` is a file, a recipe's name or a mapping. `overrides` is `--set`, as in
    `{"algo.gamma": 0.98}`. `env` may also be an environment, or a class or function that makes one.
    By default, a run is `in_process` only if other processes cannot import `env` or `algo`.

    `callback` gets each `Evaluation`, on the caller's thread, and stops the run by returning True.
    If it raises, the run is checkpointed and stopped, and the exception is raised here.

    Raises UserError for a mistake, and RunFailed if the run fails. In process, whatever users' code
    raises is raised as it is.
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
    interrupted, evaluations = threading.Event(), relay or EvaluationRelay()

    async def main() -> Path:
        stop = asyncio.Event()
        launcher = asyncio.create_task(launch(request, placement, display, stop, evaluations))
        while not (await asyncio.wait([launcher], timeout=0.1))[0]:
            if interrupted.is_set():
                stop.set()
        return launcher.result()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        result = thread.submit(asyncio.run, main())
        try:
            is_over = False
            while not is_over:
                is_over = bool(concurrent.futures.wait([result], timeout=0.05).done)
                is_over |= evaluations.deliver()
        finally:
            interrupted.set()
            while not result.done():
                try:
                    concurrent.futures.wait([result])
                except KeyboardInterrupt:
                    hurried.set()
            hurried.clear()
        return result.result()
