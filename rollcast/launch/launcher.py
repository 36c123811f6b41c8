"""Checks a run, stores its config, and hands its roles to a supervisor."""

import asyncio
import contextlib
from pathlib import Path

from rollcast.broker.storage import opening
from rollcast.broker.validation import game_for
from rollcast.emulators.environments import describe
from rollcast.emulators.simulator.pool import Description
from rollcast.launch.callbacks import EvaluationRelay
from rollcast.launch.dashboard import Dashboard
from rollcast.launch.devices import has_gpu
from rollcast.launch.display import Display
from rollcast.launch.fork_spawner import ForkSpawner
from rollcast.launch.jobs import Jobs
from rollcast.launch.placement import Placement
from rollcast.launch.preparation import has_nothing_to_do, prepare
from rollcast.launch.ray import address
from rollcast.launch.spawner import Spawner
from rollcast.launch.supervisor import Supervisor
from rollcast.reporting import summary
from rollcast.settings import Request
from rollcast.shared.config.algorithms import built_in_modules
from rollcast.shared.errors import extra
from rollcast.shared.process.lifecycle import first_of


async def launch(
    request: Request,
    placement: Placement,
    display: Display,
    stop: asyncio.Event,
    relay: EvaluationRelay,
) -> Path:
    """Train until the run is over or `stop` is set. Returns the run directory."""
    placement.check()
    request.require_env_file()
    opening.examine(request.directory)
    # A user's code may have changed, which only making the environment will show.
    if not request.config().env.is_users_code and has_nothing_to_do(request, display):
        return request.directory.path

    async with contextlib.AsyncExitStack() as ending:
        if dashboard := Dashboard(placement.dashboard) if placement.dashboard else None:
            ending.push_async_callback(dashboard.close)  # last, so that it sees how the run is left
        cleanup = ending.enter_context(contextlib.ExitStack())
        spawners: list[Spawner] = [ForkSpawner(["rollcast.broker.broker", "rollcast.settings"])]

        async def start_up() -> tuple[Placement, Description]:
            for_members, reachable = await _site(placement, display, cleanup)
            spawners.append(for_members)
            config = request.config()
            return reachable, await describe(config, game_for(request.directory, config))

        try:
            starting = asyncio.ensure_future(start_up())
            await first_of(starting, stop.wait())
            if stop.is_set():
                return request.directory.path
            placement, environment = starting.result()
            request = request.fitted(
                environment.spec, environment.streams, has_gpu=has_gpu(placement.device)
            )
            if has_nothing_to_do(request, display, environment.code):
                return request.directory.path
            config, directory = request.config(), request.directory
            prepare(request, environment, display, cleanup)
            relay.follow(directory)
            policies = [*environment.spec.policies]
            jobs = Jobs(config, policies, directory, placement, spawners[0], spawners[1])
            if unused := jobs.unused_devices:
                display.note(f"No learner is left for {', '.join(unused)}: each trains one part.")
            if dashboard:
                dashboard.start(directory.path, placement.keys, display)
            with display.showing():
                status = await Supervisor(jobs, display).run(stop)
        finally:
            await asyncio.gather(*(spawner.close() for spawner in spawners))
    display.say(summary.of_ending(status, directory))
    return directory.path


async def _site(
    placement: Placement, display: Display, cleanup: contextlib.ExitStack
) -> tuple[Spawner, Placement]:
    """The spawner for the members, and a placement of the broker that they can reach."""
    if placement.on == "ray":
        head = address.prepare(placement.ray_address)
        with extra("ray", "--on ray"):
            from rollcast.launch.ray import cluster, spawner
        display.say(
            f"Joining the Ray cluster at {head}" if head else "Starting a private Ray cluster"
        )
        joined = await cluster.join(head, placement, cleanup)
        return spawner.RaySpawner(joined, display.note), joined.placement
    # torch is imported, once for all the roles that need it, while the environment is checked.
    preload = [
        "rollcast.control",
        "rollcast.learners.learner",
        *built_in_modules(),
        "rollcast.actors.actor",
        "rollcast.actors.evaluator",
    ]
    return ForkSpawner(preload), placement
