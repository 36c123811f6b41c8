"""The commands that look at a run."""

import contextlib
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rollcast.cli.options import Json, OrBroker, RoleKeys, Run
from rollcast.shared.telemetry.terminal import ascii_json

if TYPE_CHECKING:
    from rollcast.shared.records import Record


class PresetChoice(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


def status(
    run_dir: Run = None, broker: OrBroker = None, keys: RoleKeys = None, as_json: Json = False
) -> None:
    """Show how a run stands, whether it is live or over."""
    from rollcast import control
    from rollcast.reporting import summary
    from rollcast.shared.process.lifecycle import run_loop

    found = run_loop(control.status(run_dir, broker, keys))
    print(ascii_json(found.model_dump_json(indent=2)) if as_json else summary.of_status(found))


def profile(
    run_dir: Run = None,
    broker: OrBroker = None,
    keys: RoleKeys = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many phases to show.")] = 15,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write every phase here.")] = None,
    reset: Annotated[bool, Option("--reset", help="Reset the timings after showing them.")] = False,
    as_json: Json = False,
) -> None:
    """Show the slowest phases of each role's work."""
    from rollcast import control
    from rollcast.reporting import timings
    from rollcast.shared.process.lifecycle import run_loop
    from rollcast.shared.telemetry.stopwatch import PhaseProfile

    found = run_loop(control.profile(run_dir, broker, keys))
    if csv:
        _require_no_other_file(csv, PhaseProfile, "profile")
        timings.write_csv(found, csv)
    if reset:  # only now, so that a file that cannot be written loses nothing
        run_loop(control.reset_profile(run_dir, broker, keys))
    print(ascii_json(found.model_dump_json(indent=2)) if as_json else timings.as_text(found, top))


def _require_no_other_file(path: Path, row: "type[Record]", what: str) -> None:
    """An earlier table of such rows may be replaced, but not one like the run's episodes.csv."""
    from rollcast.shared.outputs import refuse_to_overwrite

    heading = ",".join(list(row.model_fields)[:2]).encode()
    with contextlib.suppress(OSError):  # writing will say what is wrong
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if heading not in file.read(100):
                    refuse_to_overwrite(path, "--csv", f"no earlier {what}")


def view(
    run_dir: Annotated[Path, Argument(metavar="RUN_DIR", help="The run directory.")],
    port: Annotated[
        int,
        Option(
            metavar="N",
            min=0,
            max=64_000,
            help="The port on 127.0.0.1. If it is taken, the next free one is used.",
        ),
    ] = 8080,
    preset: Annotated[
        PresetChoice, Option(case_sensitive=False, help="How much of a shielded run is drawn.")
    ] = PresetChoice.MEDIUM,
    keys: RoleKeys = None,
) -> None:
    """Watch a run's policy in a browser, whether the run is live or over."""
    from rollcast.shared.errors import extra
    from rollcast.shared.process.lifecycle import run_role
    from rollcast.shared.storage.run_directory import RunDirectory

    directory = RunDirectory.existing(run_dir)
    with extra("ui", "`rollcast view`"):
        from rollcast.view import viewer
    run_role(partial(viewer.view, directory, keys, port, preset.value))


def compare(
    run_dirs: Annotated[
        list[Path], Argument(metavar="RUN_DIR...", help="The run directories to compare.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The picture: PNG, SVG or PDF.")] = Path(
        "comparison.png"
    ),
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the table here.")] = None,
    as_json: Json = False,
) -> None:
    """Plot and tabulate runs' returns and losses, with each one's seeds as a group."""
    from rollcast.reporting import comparison, comparison_plot
    from rollcast.shared.outputs import replacing

    groups = comparison.grouped(run_dirs)
    compared = comparison.compare(groups)
    if csv:
        _require_no_other_file(csv, comparison.Row, "comparison")
    comparison_plot.draw(groups, out)
    if csv:
        with replacing(csv, "--csv") as draft:
            draft.write_bytes(comparison.as_csv_of(compared.groups))
    text = f"{comparison.as_table(compared)}\n\nThe curves are in {out}."
    print(ascii_json(compared.model_dump_json(indent=2)) if as_json else text)
