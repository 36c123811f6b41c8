"""`rollcast train` and `rollcast config`."""

import contextlib
import signal
import sys
import traceback
from typing import Annotated

from typer import Option

from rollcast.cli.options import (
    AcceptEnvChange,
    Actors,
    Algo,
    Assignments,
    Bind,
    Dashboard,
    Demos,
    Env,
    Http,
    Init,
    Keys,
    On,
    OnDevices,
    RayAddress,
    RunDir,
    Seed,
    Site,
    Source,
    Steps,
)
from rollcast.shared.process.signals import END_SIGNALS, heeded
from rollcast.shared.telemetry.terminal import ascii_json

InProcess = Annotated[
    bool,
    Option(
        "--in-process", help="Train in this process alone: to debug, or to repeat a run exactly."
    ),
]


def train(
    source: Source = None,
    env: Env = None,
    algo: Algo = None,
    actors: Actors = None,
    steps: Steps = None,
    seed: Seed = None,
    run_dir: RunDir = None,
    init: Init = None,
    demos: Demos = None,
    bind: Bind = None,
    http: Http = None,
    dashboard: Dashboard = None,
    device: OnDevices = "auto",
    keys: Keys = None,
    on: On = Site.LOCAL,
    ray_address: RayAddress = None,
    in_process: InProcess = False,
    accept_env_change: AcceptEnvChange = False,
    assignments: Assignments = None,
) -> None:
    """Start every role, on this machine or on Ray, and train."""
    for number in heeded(END_SIGNALS):
        signal.signal(number, lambda *_: sys.exit(0))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    from rollcast import settings
    from rollcast.launch.api import run_blocking
    from rollcast.launch.display import Display
    from rollcast.launch.placement import ASKED_FOR, Placement

    flags = settings.Flags(
        env, algo, actors, steps, seed, run_dir, init, demos, accept_env_change, in_process
    )
    request = settings.request(source, flags, assignments or ())
    why = ASKED_FOR if in_process else ""
    placement = Placement(bind, http, device, keys, on.value, ray_address, dashboard, why)
    if not in_process:
        run_blocking(request, placement, Display())
        return
    from rollcast.launch.in_process.launcher import launch_in_process

    sys.argv = sys.argv[:1]  # the rest are nothing to a user's parse_args()
    try:
        launch_in_process(request, placement, Display())
    except (EOFError, BrokenPipeError):  # which typer would take for its own, and hide
        traceback.print_exc()
        sys.exit(1)


def config(
    source: Source = None,
    env: Env = None,
    algo: Algo = None,
    actors: Actors = None,
    steps: Steps = None,
    seed: Seed = None,
    run_dir: RunDir = None,
    init: Init = None,
    demos: Demos = None,
    bind: Bind = None,
    http: Http = None,
    dashboard: Dashboard = None,
    device: OnDevices = "auto",
    keys: Keys = None,
    on: On = Site.LOCAL,
    ray_address: RayAddress = None,
    in_process: InProcess = False,
    accept_env_change: AcceptEnvChange = False,
    assignments: Assignments = None,
) -> None:
    """Print the config that `train` would use, as JSON."""
    from rollcast import settings
    from rollcast.broker.validation import game_for
    from rollcast.emulators import factories
    from rollcast.emulators.environments import describe
    from rollcast.launch.devices import has_gpu
    from rollcast.launch.placement import ASKED_FOR, Placement
    from rollcast.shared.config.layers import without_secrets
    from rollcast.shared.errors import UserError
    from rollcast.shared.process.lifecycle import run_loop

    why = ASKED_FOR if in_process else ""
    Placement(bind, http, device, keys, on.value, ray_address, dashboard, why).check()
    flags = settings.Flags(env, algo, actors, steps, seed, run_dir, init, demos)
    request = settings.request(source, flags, assignments or ())
    resolved = request.config()
    request.require_env_file()
    profile = game_for(request.directory, resolved)
    if resolved.env_kind.has_factory:
        with contextlib.redirect_stdout(sys.stderr):  # a user's module may print as it is imported
            factories.find(resolved.env.id)
    if not request.directory.holds_run:
        found = None
        with contextlib.suppress(UserError):  # `train` will say why it cannot be made
            found = run_loop(describe(resolved, profile))
        if found:
            gpu = has_gpu(device)
            resolved = request.fitted(found.spec, found.streams, has_gpu=gpu).config()
    print(ascii_json(without_secrets(resolved).model_dump_json(indent=2)))
