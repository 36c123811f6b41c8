"""Checks a run, stores its config, and lists the role commands that make it up."""

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path

from rollcast import summary
from rollcast.broker.replay.sizing import require_room
from rollcast.broker.reports import stored_status
from rollcast.broker.router import require_safe
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.emulators.simulator_pool import describe
from rollcast.launch.display import Display
from rollcast.launch.spawner import Spawner
from rollcast.launch.supervisor import Job, Supervisor
from rollcast.settings import Request, http_address
from rollcast.shared.config.algorithms import ALGORITHMS, require_fit
from rollcast.shared.config.layers import differences
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.lifecycle import first_of
from rollcast.shared.records import HALVES
from rollcast.shared.status import Status
from rollcast.shared.transport import endpoints, keys


@dataclass(frozen=True)
class Placement:
    """Where and how the roles run. Unlike the config, it is not stored with the run."""

    bind: str | None = None
    http: str | None = None
    device: str = "auto"
    keys: Path | None = None

    def check(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise UserError(f"The device is auto, cpu or cuda, not {self.device!r}.")
        http_address(self.http)
        broker_keys = keys.for_broker(self.keys)
        for holder in keys.PEERS:
            keys.for_client(self.keys, holder)
        if self.bind:
            require_safe(endpoints.parse(self.bind), broker_keys)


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

    # torch is imported, once for all the roles that need it, while the environment is checked.
    light = Spawner(["rollcast.broker.broker", "rollcast.settings"])
    heavy = Spawner(
        [
            "rollcast.control",
            "rollcast.learners.learner",
            ALGORITHMS[config.algo.name].module,
            "rollcast.actors.actor",
            "rollcast.actors.evaluator",
        ]
    )
    with contextlib.ExitStack() as claims:
        try:
            await first_of(_prepare(directory, config, display, claims), stop.wait())
            if stop.is_set():
                return None
            supervisor = Supervisor(directory, placement.keys, display)
            broker, members = _jobs(config, directory, placement, supervisor, light, heavy)
            with display.showing():
                status = await supervisor.run(broker, members, stop)
        finally:
            await asyncio.gather(light.close(), heavy.close())
    display.say(summary.of_ending(status, directory))
    return status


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


def _jobs(
    config: Config,
    directory: RunDirectory,
    placement: Placement,
    supervisor: Supervisor,
    light: Spawner,
    heavy: Spawner,
) -> tuple[Job, list[Job]]:
    def options(**values: object) -> list[str]:
        return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]

    def broker_arguments() -> list[str]:
        bind = placement.bind and endpoints.parse(placement.bind)
        if bind and bind.endswith(":0") and supervisor.address:  # come back on the same port
            bind = bind.removesuffix("0") + supervisor.address.endpoint.rpartition(":")[2]
        place = options(run_dir=directory.path, bind=bind, http=placement.http, keys=placement.keys)
        return ["broker", *place]

    def member(name: str, *command: str) -> Job:
        def arguments() -> list[str]:
            assert supervisor.address
            return [*command, *options(broker=supervisor.address.endpoint, keys=placement.keys)]

        return Job(name, heavy, arguments)

    members = [member(half, "learner", half, f"--device={placement.device}") for half in HALVES]
    for name in (f"actor-{number}" for number in range(config.actors.count)):
        members.append(member(name, "actor", f"--name={name}"))
    if config.eval.interval:
        members.append(member("evaluator", "actor", "--evaluate"))
    return Job("broker", light, broker_arguments), members
