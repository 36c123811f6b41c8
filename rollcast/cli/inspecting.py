"""The commands that look at a run."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rollcast.cli.options import Json, OrBroker, RoleKeys, Run


class Checkpoint(StrEnum):
    LATEST = "latest"
    BEST = "best"


def status(
    run_dir: Run = None, broker: OrBroker = None, keys: RoleKeys = None, as_json: Json = False
) -> None:
    """Show how a run stands, whether it is live or over."""
    from rollcast import control, summary
    from rollcast.shared.lifecycle import run_loop

    found = run_loop(control.status(run_dir, broker, keys))
    print(found.model_dump_json(indent=2) if as_json else summary.of_status(found))


def profile(
    run_dir: Run = None,
    broker: OrBroker = None,
    keys: RoleKeys = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many phases to show.")] = 15,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write every phase here.")] = None,
    reset: Annotated[bool, Option("--reset", help="Then start the timings afresh.")] = False,
    as_json: Json = False,
) -> None:
    """Show the slowest phases of each role's work."""
    from rollcast import control, profiles
    from rollcast.shared.lifecycle import run_loop

    found = run_loop(control.profile(run_dir, broker, keys))
    if csv:
        profiles.write_csv(found, csv)
    if reset:  # only now, so that a file that cannot be written loses nothing
        run_loop(control.reset_profile(run_dir, broker, keys))
    print(found.model_dump_json(indent=2) if as_json else profiles.as_text(found, top))


def evaluate(
    run_dir: Annotated[Path, Argument(metavar="RUN_DIR", help="The run directory.")],
    episodes: Annotated[int, Option(metavar="N", min=1, help="How many episodes to play.")] = 10,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**53, help="The environment's seed.")] = 0,
    checkpoint: Annotated[
        Checkpoint, Option(case_sensitive=False, help="Which policy to play.")
    ] = Checkpoint.LATEST,
    as_json: Json = False,
) -> None:
    """Score a run's policy, acting deterministically."""
    from statistics import fmean, pstdev

    from rollcast.broker.storage.run_directory import RunDirectory
    from rollcast.evaluation import returns_of
    from rollcast.shared.lifecycle import run_loop

    returns = run_loop(returns_of(RunDirectory.existing(run_dir), checkpoint.value, episodes, seed))
    mean, std = fmean(returns), pstdev(returns)
    if as_json:
        print(json.dumps({"mean_return": mean, "std_return": std, "returns": returns}))
    else:
        print(
            f"Return {mean:.5g} ± {std:.3g} over {episodes} episodes "
            f"(from {min(returns):.5g} to {max(returns):.5g}), with the {checkpoint} policy."
        )
