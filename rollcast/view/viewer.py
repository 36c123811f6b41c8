"""Chooses the scene that suits a run, and serves it until it is told to stop."""

import asyncio
import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

from rollcast.emulators.environments import describe
from rollcast.offline.eval_setup import EvalEnvironment
from rollcast.shared.errors import UserError, extra
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.view import film
from rollcast.view.critic import axes
from rollcast.view.following import Follower, Replaced
from rollcast.view.page import Page
from rollcast.view.run_panel import RunPanel


async def view(
    directory: RunDirectory, keys: Path | None, port: int, preset: str, stop: asyncio.Event
) -> None:
    page = Page(port, directory.path.resolve().name)

    @functools.cache
    def ready() -> None:
        print(f"Open {page.address} in a browser. Ctrl-C ends the view.", flush=True)

    async def follow() -> None:
        while True:
            with contextlib.suppress(Replaced):
                await _view_run(page, directory, keys, preset, ready)
            page.clear()

    await first_of(follow(), stop.wait())


async def _view_run(
    page: Page, directory: RunDirectory, keys: Path | None, preset: str, ready: Callable[[], None]
) -> None:
    follower = Follower(directory, keys)
    environment = EvalEnvironment.of(str(directory.path), None, ())
    if reason := environment.config.env_kind.why_not_viewable:
        raise UserError(reason)
    await follower.refresh()
    panel = RunPanel(page, follower)
    await first_of(_show(page, follower, environment, preset, ready), panel.keep_current())


async def _show(
    page: Page,
    follower: Follower,
    environment: EvalEnvironment,
    preset: str,
    ready: Callable[[], None],
) -> None:
    config = environment.config
    if config.calf.is_on and not environment.game:
        spec = follower.directory.identity().spec or (await describe(config, None)).spec
        policy, own = next(iter(spec.policies.items()))
        if len(axes.numbers_of(own)) >= 2:
            from rollcast.view.critic.landscape import Landscape  # brings in torch

            return await Landscape(page, follower, config, preset).show(policy, ready)
    if config.env.id == "hide-and-seek":
        with extra("worlds", config.env.id):
            from rollcast.view import voxels
        return await voxels.show(page, follower, config, ready)
    return await film.show(page, follower, environment, ready)
