"""Chooses the scene that suits a run, and serves it until it is told to stop."""

import asyncio
from pathlib import Path

from rollcast.emulators.environments import describe
from rollcast.offline.eval_setup import EvalEnvironment
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError, extra
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.view import film
from rollcast.view.critic import axes
from rollcast.view.following import Follower
from rollcast.view.page import Page
from rollcast.view.run_panel import RunPanel


async def view(
    directory: RunDirectory, keys: Path | None, port: int, preset: str, stop: asyncio.Event
) -> None:
    follower, environment = (
        Follower(directory, keys),
        EvalEnvironment.of(str(directory.path), None, ()),
    )
    _require_a_simulator(environment.config)
    await follower.refresh()
    page = Page(port, directory.path.resolve().name)
    panel = RunPanel(page, follower)
    await first_of(_show(page, follower, environment, preset), panel.keep_current(), stop.wait())


async def _show(page: Page, follower: Follower, environment: EvalEnvironment, preset: str) -> None:
    def ready() -> None:
        print(f"Open {page.address} in a browser. Ctrl-C ends the view.", flush=True)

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


def _require_a_simulator(config: Config) -> None:
    """The view explores in many copies, which real equipment must be spared."""
    if config.env.is_browser:
        raise UserError("A browser game shows itself: look at one of its tabs.")
    is_virtual = config.env.is_android and not config.android.devices
    if config.env.realtime and not is_virtual:
        raise UserError(
            "The view plays in environments of its own, and this run's are real-time ones, which "
            "may be real equipment. `rollcast dashboard` shows the run's own as it trains."
        )
