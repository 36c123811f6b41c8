"""Checks a run, stores its config, and hands its roles to a supervisor."""

import asyncio
import contextlib
from pathlib import Path

from rollcast.broker.continuation import continuation
from rollcast.broker.monitoring.reports import stored_status
from rollcast.broker.storage import opening, repairs
from rollcast.broker.validation import game_for, validate_config
from rollcast.emulators.environments import describe
from rollcast.emulators.simulator.pool import Description
from rollcast.launch import dashboard
from rollcast.launch.display import Display
from rollcast.launch.fork_spawner import ForkSpawner
from rollcast.launch.jobs import Jobs
from rollcast.launch.placement import Placement
from rollcast.launch.ray import address
from rollcast.launch.spawner import Spawner
from rollcast.launch.supervisor import Supervisor
from rollcast.reporting import summary
from rollcast.settings import Request
from rollcast.shared.code import fingerprint
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.config.algorithms import ALGORITHMS
from rollcast.shared.config.layers import differences
from rollcast.shared.errors import RunFailed, extra
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select


async def launch(
    request: Request, placement: Placement, display: Display, stop: asyncio.Event
) -> Path:
    """Train until the run is over or `stop` is set. Returns the run directory."""
    placement.check()
    request.require_env_file()
    opening.examine(request.directory)
    # A user's code may have changed, which only making the environment will show.
    if not request.config().env.is_users_code and _has_nothing_to_do(request, display):
        return request.directory.path

    access = dashboard.access_to(placement.dashboard) if placement.dashboard else None
    with contextlib.ExitStack() as cleanup:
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
            request = request.fitted(environment.spec, environment.streams)
            if _has_nothing_to_do(request, display, environment.code):
                return request.directory.path
            config, directory = request.config(), request.directory
            _prepare(request, environment, display, cleanup)
            if request.has_filed_steps and "steps" not in request.changes:
                display.note(
                    f"Keeping the run's {config.steps:,} steps, which are more than the file's. "
                    "Only --steps lowers them."
                )
            jobs = Jobs(config, directory, placement, spawners[0], spawners[1])
            if access:
                display.say(f"The dashboard is at {access.url}")
                beside = dashboard.keep_alive(access, directory.path, placement.keys, display)
                cleanup.callback(asyncio.create_task(beside).cancel)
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
        *(algorithm.path.partition(":")[0] for algorithm in ALGORITHMS.values()),
        "rollcast.actors.actor",
        "rollcast.actors.evaluator",
    ]
    return ForkSpawner(preload), placement


def _has_nothing_to_do(request: Request, display: Display, code: Fingerprint | None = None) -> bool:
    """Whether the run has already finished with these settings. If so, print its summary."""
    config, directory = request.config(), request.directory
    contents = opening.examine(directory)
    if not directory.holds_run or directory.live_broker():
        return False
    if not config == directory.config() == directory.written_config():
        return False
    found = fingerprint.of_settings(config, game_for(directory, config)) | (code or {})
    if fingerprint.changes(directory.identity().fingerprint, found):
        return False
    status = stored_status(directory)
    is_done = status.state == "finished" and status.env_steps >= config.steps
    # Only a broker's own last word shows that no update was still owed.
    if not (is_done and directory.last_status()) or any(repairs.needed(directory, contents)):
        return False
    directory.hide_token()
    display.say(summary.of_ending(status, directory))
    return True


def _prepare(
    request: Request, environment: Description, display: Display, cleanup: contextlib.ExitStack
) -> None:
    config, directory = request.config(), request.directory
    spec, code, _ = environment
    continued = continuation(directory, config, spec, code, accepts_change=request.accepts_change)
    validate_config(directory, config, spec)
    if config.init.policy and not directory.has_begun():
        taken = select(RunDirectory(config.init.policy), config.init.checkpoint)
        continued.notes.append(f"Starting from {taken}, of {config.init.policy}.")
    opening.require_writable(directory)
    with directory.locked():
        try:
            cleanup.enter_context(directory.supervised())
            changed = differences(directory.written_config(), config) if directory.holds_run else []
            directory.commit(config, continued.identity)
        except OSError as error:
            raise RunFailed(f"Cannot write in {directory.path}: {error.strerror}.") from None
    steps = stored_status(directory).env_steps
    start = f"Continuing from step {steps:,} with" if steps else "Training"
    display.say(
        f"{start} {config.algo.name.upper()} on {config.env_kind.title}, in {directory.path}"
    )
    if instructions := config.env_kind.instructions:
        display.say(instructions)
    if changed:
        display.note(f"Changed {', '.join(changed)}.")
    for note in continued.notes:
        display.note(note)
    if isinstance(config.algo, OffPolicySettings):
        needed, what = config.algo.warmup_steps, "algo.warmup_steps"
    else:
        needed, what = config.algo.rollout_steps // 2 - 1, "half of algo.rollout_steps"
    if config.steps <= needed:
        display.note(f"Nothing will be learnt: steps ({config.steps:,}) is within {what}.")
    elif config.steps <= config.init.hold_steps and (
        config.init.policy or directory.checkpoints.initial()
    ):
        display.note(
            f"The policy will not change: steps ({config.steps:,}) is within init.hold_steps."
        )
