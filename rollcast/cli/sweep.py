"""`rollcast sweep`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rollcast.cli.options import (
    Algo,
    Assignments,
    Demos,
    Env,
    Init,
    OnDevices,
    RayAddress,
    Site,
    Source,
    Steps,
)


def sweep(
    out: Annotated[
        Path,
        Option(
            metavar="DIR", help="The sweep's folder. If it already holds one, that is continued."
        ),
    ],
    source: Source = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="A key's values, or a range to search, as KEY=LOW..HIGH."),
    ] = None,
    seeds: Annotated[
        int, Option(metavar="N", min=1, help="How many seeds to train each setting with.")
    ] = 3,
    trials: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Search this many settings with Optuna; 20 for ranges."),
    ] = None,
    env: Env = None,
    algo: Algo = None,
    steps: Steps = None,
    seed: Annotated[str | None, Option(metavar="N", help="The first of the seeds.")] = None,
    init: Init = None,
    demos: Demos = None,
    jobs: Annotated[
        int | None,
        Option(
            metavar="N", min=1, help="How many runs train at once. By default, one for each core."
        ),
    ] = None,
    split: Annotated[
        bool, Option("--split", help="Give each role its own process, as `train` does.")
    ] = False,
    device: OnDevices = "auto",
    on: Annotated[Site, Option(case_sensitive=False, help="Where the runs train.")] = Site.LOCAL,
    ray_address: RayAddress = None,
    assignments: Assignments = None,
) -> None:
    """Train with each of several settings and seeds, and rank the settings."""
    from rollcast import settings
    from rollcast.launch.display import Display
    from rollcast.launch.placement import Placement
    from rollcast.shared.process.lifecycle import run_loop
    from rollcast.sweep import axes, launcher
    from rollcast.sweep.plan import Plan

    flags = settings.Flags(env=env, algo=algo, steps=steps, seed=seed, init=init, demos=demos)
    varied = axes.parse(vary or [])
    plan = Plan.of(
        out, settings.changes_of(source, flags, assignments or ()), varied, seeds, trials
    )
    placement = Placement(device=device, on=on.value, ray_address=ray_address)
    run_loop(launcher.sweep(plan, placement, Display(), jobs=jobs, is_split=split))
