"""The commands that look at a run, or steer a live one."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from rollcast.cli.options import Json, Keys

Run = Annotated[Path | None, Argument(metavar="[RUN_DIR]", help="The run directory.")]
OrBroker = Annotated[
    str | None, Option(metavar="ENDPOINT", help="The broker's address, in place of RUN_DIR.")
]


class Checkpoint(StrEnum):
    LATEST = "latest"
    BEST = "best"


def status(
    run_dir: Run = None, broker: OrBroker = None, keys: Keys = None, as_json: Json = False
) -> None:
    """Show how a run stands, whether it is live or over."""
    from rollcast import control, summary
    from rollcast.shared.lifecycle import run_loop

    found = run_loop(control.status(run_dir, broker, keys))
    print(found.model_dump_json(indent=2) if as_json else summary.of_status(found))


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


def pause(run_dir: Run = None, broker: OrBroker = None, keys: Keys = None) -> None:
    """Checkpoint a live run and hold it still."""
    _command("pause", run_dir, broker, keys)


def resume(run_dir: Run = None, broker: OrBroker = None, keys: Keys = None) -> None:
    """Let a paused run go on."""
    _command("resume", run_dir, broker, keys)


def stop(run_dir: Run = None, broker: OrBroker = None, keys: Keys = None) -> None:
    """Checkpoint a live run and end all its roles."""
    _command("stop", run_dir, broker, keys)


def _command(
    command: Literal["pause", "resume", "stop"],
    run_dir: Path | None,
    broker: str | None,
    keys: Path | None,
) -> None:
    from rollcast import control
    from rollcast.shared import wire
    from rollcast.shared.lifecycle import run_loop
    from rollcast.shared.status import OVER

    found = run_loop(control.command(wire.Control(command=command), run_dir, broker, keys))
    state = "stopping" if command == "stop" and found.state not in OVER else found.state
    print(f"The run is {state}, at {found.env_steps:,} steps.")
