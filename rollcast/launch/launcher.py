"""Checks a run, stores its config, and hands its roles to a supervisor."""

import asyncio
import contextlib

from rollcast import summary
from rollcast.broker.replay.sizing import require_room
from rollcast.broker.reports import stored_status
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.emulators.simulator_pool import describe
from rollcast.launch.display import Display
from rollcast.launch.fork_spawner import ForkSpawner
from rollcast.launch.placement import Placement
from rollcast.launch.roster import Roster
from rollcast.launch.spawner import Spawner
from rollcast.launch.supervisor import Supervisor
from rollcast.settings import Request
from rollcast.shared.config.algorithms import ALGORITHMS, require_fit
from rollcast.shared.config.layers import differences
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import RunFailed, extra
from rollcast.shared.lifecycle import first_of
from rollcast.shared.status import Status


async def launch(
    request: Request, placement: Placement, display: Display, stop: asyncio.Event
) -> Status | None:
    """Train until the run is over. Returns None if it was stopped before it began."""
    placement.check()
    request.require_env_file()
    config, directory = request.config(), request.directory
    if _is_done(directory, config):
        status = stored_status(directory)
        display.say(summary.of_ending(status, directory))
        return status

    with contextlib.ExitStack() as claims:
        spawners: list[Spawner] = [ForkSpawner(["rollcast.broker.broker", "rollcast.settings"])]
        try:
            for_members, placement = await _site(config, placement, display, claims)
            spawners.append(for_members)
            await first_of(_prepare(directory, config, display, claims), stop.wait())
            if stop.is_set():
                return None
            roster = Roster(config, directory, placement, spawners[0], for_members)
            with display.showing():
                status = await Supervisor(roster, display).run(stop)
        finally:
            await asyncio.gather(*(spawner.close() for spawner in spawners))
    display.say(summary.of_ending(status, directory))
    return status


async def _site(
    config: Config, placement: Placement, display: Display, claims: contextlib.ExitStack
) -> tuple[Spawner, Placement]:
    """What runs the members, and a placement of the broker by which they can reach it."""
    if placement.on == "ray":
        with extra("ray", "--on ray"):
            from rollcast.launch import ray_cluster, ray_spawner
        cluster = await asyncio.to_thread(claims.enter_context, ray_cluster.joined(placement))
        return ray_spawner.RaySpawner(cluster, display.note), cluster.placement
    # torch is imported, once for all the roles that need it, while the environment is checked.
    preload = [
        "rollcast.control",
        "rollcast.learners.learner",
        ALGORITHMS[config.algo.name].module,
        "rollcast.actors.actor",
        "rollcast.actors.evaluator",
    ]
    return ForkSpawner(preload), placement


def _is_done(directory: RunDirectory, config: Config) -> bool:
    if not directory.holds_run or directory.live_broker() or directory.config() != config:
        return False
    status = stored_status(directory)
    return status.state == "finished" and status.env_steps >= config.steps


async def _prepare(
    directory: RunDirectory, config: Config, display: Display, claims: contextlib.ExitStack
) -> None:
    spec = await describe(config.env)
    require_fit(config.algo, spec)
    require_room(config, spec, directory.replay)
    with directory.locked():
        try:
            claims.enter_context(directory.supervised())
            changed = differences(directory.config(), config) if directory.holds_run else []
            directory.commit(config, directory.identity_under(config, spec))
        except OSError as error:
            raise RunFailed(f"Cannot write in {directory.path}: {error.strerror}.") from None
    steps = stored_status(directory).env_steps
    start = f"Continuing from step {steps:,} with" if steps else "Training"
    display.say(f"{start} {config.algo.name.upper()} on {config.env.id}, in {directory.path}")
    if changed:
        display.note(f"Changed {', '.join(changed)}.")
    if config.steps <= config.algo.warmup_steps:
        display.note(
            f"Nothing will be learnt: steps ({config.steps:,}) is within "
            f"algo.warmup_steps ({config.algo.warmup_steps:,})."
        )
