"""The commands that each start one role, and the one that makes their keys."""

import os
import signal
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from rollcast.cli.options import (
    AcceptEnvChange,
    Algo,
    Assignments,
    Demos,
    Env,
    Http,
    Init,
    OnDevice,
    RoleKeys,
    RunDir,
    Seed,
    Source,
    Steps,
)
from rollcast.shared.process import variables
from rollcast.shared.process.signals import STOP_SIGNALS, heeded

if TYPE_CHECKING:
    import asyncio

BrokerAt = Annotated[
    str,
    Option(
        metavar="ENDPOINT",
        envvar=variables.BROKER,
        help="The broker's address, or its run directory.",
    ),
]
Bind = Annotated[
    str | None,
    Option(
        metavar="ENDPOINT",
        envvar=variables.BIND,
        help="Listen on tcp://HOST:PORT or ipc://PATH, not a private socket.",
    ),
]
Linger = Annotated[
    int,
    Option(
        metavar="SECONDS",
        min=0,
        help="Stay this long after the run's end, for Prometheus and late members to see it.",
    ),
]
LearnersDevice = Annotated[
    str,
    Option(
        "--device",
        metavar="DEVICE",
        envvar=variables.LEARNERS_DEVICE,
        help="The learners' device, for a new run's default sizes. auto: as on this machine.",
    ),
]


class LearnerPart(StrEnum):
    CRITIC = "critic"
    POLICY = "policy"
    BOTH = "both"
    ACTOR = "actor"  # SAC's own word for the policy


_ROLE_OF: dict[LearnerPart, Literal["critic", "policy", "both"]] = {
    LearnerPart.CRITIC: "critic",
    LearnerPart.POLICY: "policy",
    LearnerPart.BOTH: "both",
    LearnerPart.ACTOR: "policy",
}


def broker(
    source: Source = None,
    env: Env = None,
    algo: Algo = None,
    steps: Steps = None,
    seed: Seed = None,
    run_dir: RunDir = None,
    init: Init = None,
    demos: Demos = None,
    bind: Bind = None,
    http: Http = None,
    keys: RoleKeys = None,
    linger: Linger = 0,
    device: LearnersDevice = "auto",
    accept_env_change: AcceptEnvChange = False,
    assignments: Assignments = None,
) -> None:
    """Start the broker, which holds the run and its replay."""
    _exit_quietly_on_signals()
    from rollcast import settings
    from rollcast.broker.broker import serve
    from rollcast.broker.server.router import require_safe
    from rollcast.broker.validation import game_for
    from rollcast.launch.devices import has_gpu
    from rollcast.shared.process.lifecycle import run_role
    from rollcast.shared.transport import endpoints
    from rollcast.shared.transport.keys import for_broker

    flags = settings.Flags(env, algo, None, steps, seed, run_dir, init, demos)
    request = settings.request(source, flags, assignments or (), trusts_stored=True)
    config = request.config()  # now, so that a mistake leaves no new folder behind
    # Users' code may be only on actors' hosts.
    is_registered = config.env_kind.has_factory and not config.env.is_users_code
    game_for(request.directory, config)
    if "env.id" in request.changes and is_registered:
        from rollcast.emulators import factories

        factories.find(config.env.id)
    if not bind and endpoints.is_one(expected := os.environ.get(variables.BROKER, "")):
        bind = expected  # so that one variable serves every role
    endpoint = endpoints.parse(bind) if bind else None
    address, secrets = settings.http_address(http), for_broker(keys)

    if endpoint:
        require_safe(endpoint, secrets)
    is_sized = request.directory.holds_run and request.directory.identity().spec
    sizes_for_gpu = not is_sized and has_gpu(device)

    async def role(stop: "asyncio.Event") -> None:
        directory = request.directory
        state = await serve(
            directory,
            request.changes,
            stop,
            bind=endpoint,
            http=address,
            keys=secrets,
            linger=linger,
            accepts_change=accept_env_change,
            has_gpu=sizes_for_gpu,
        )
        if state == "finished":
            from rollcast.reporting import curve

            curve.draw(directory)

    run_role(role)


def learner(
    part: Annotated[
        LearnerPart,
        Argument(
            case_sensitive=False,
            help="Which part to train, or both. `actor` is another name for `policy`.",
        ),
    ],
    broker: BrokerAt,
    policy: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Train only this policy. By default, all that have no learner of their own.",
        ),
    ] = None,
    device: OnDevice = "auto",
    keys: RoleKeys = None,
) -> None:
    """Start a learner for the critics, the policy or both."""
    _exit_quietly_on_signals()
    from rollcast.control import address_of
    from rollcast.launch.devices import one_device

    address, device = address_of(broker, keys, "learner"), one_device(device, "a learner")
    from rollcast.learners.learner import Learner
    from rollcast.shared.process.lifecycle import run_role

    run_role(lambda stop: Learner(address, _ROLE_OF[part], device, policy).run(stop))


def actor(
    broker: BrokerAt,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The actor's name in logs and metrics.")
    ] = None,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Score the policy instead of collecting steps.")
    ] = False,
    keys: RoleKeys = None,
) -> None:
    """Start an actor, which steps environments for the run."""
    _exit_quietly_on_signals()
    from rollcast.actors.actor import Actor
    from rollcast.actors.evaluator import Evaluator
    from rollcast.control import address_of
    from rollcast.shared.process.lifecycle import run_role

    address = address_of(broker, keys, "actor")
    role = Evaluator if evaluate else Actor
    run_role(lambda stop: role(address, name).run(stop))


def keygen(
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="The folder to write the keys to.")
    ] = Path("keys"),
    keep: Annotated[
        bool, Option("--keep", help="Keep the keys that are there, and make any that are not.")
    ] = False,
) -> None:
    """Make the keys that let roles connect from other hosts."""
    from rollcast.shared.transport.keys import generate

    generate(folder, keep=keep)
    print(
        f"The keys are in {folder}. Start the broker with --keys {folder}.\n"
        f"An actor's host needs a copy of {folder / 'actor'}, and a learner's of "
        f"{folder / 'learner'}."
    )


def _exit_quietly_on_signals() -> None:
    """For the seconds of importing, before the role has anything to save."""
    for number in heeded(STOP_SIGNALS):
        signal.signal(number, lambda *_: os._exit(0))
