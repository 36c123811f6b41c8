"""The commands that steer a live run."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from rollcast.cli.options import OrBroker, RoleKeys, Run


def pause(run_dir: Run = None, broker: OrBroker = None, keys: RoleKeys = None) -> None:
    """Checkpoint a live run and hold it still."""
    _command("pause", run_dir, broker, keys)


def resume(run_dir: Run = None, broker: OrBroker = None, keys: RoleKeys = None) -> None:
    """Let a paused run go on."""
    _command("resume", run_dir, broker, keys)


def stop(run_dir: Run = None, broker: OrBroker = None, keys: RoleKeys = None) -> None:
    """Checkpoint a live run and end all its roles."""
    _command("stop", run_dir, broker, keys)


def scale(
    actors: Annotated[int, Option(metavar="N", min=0, help="How many actors to have.")],
    run_dir: Run = None,
    broker: OrBroker = None,
    keys: RoleKeys = None,
) -> None:
    """Change the number of actors of a live `rollcast train`."""
    from rollcast import control
    from rollcast.shared.process.lifecycle import run_loop

    run_loop(control.scale(actors, run_dir, broker, keys))
    print(f"The run is going to {actors} actor{'' if actors == 1 else 's'}.")


def _command(
    command: Literal["pause", "resume", "stop"],
    run_dir: Path | None,
    broker: str | None,
    keys: Path | None,
) -> None:
    from rollcast import control
    from rollcast.shared.process.lifecycle import run_loop
    from rollcast.shared.protocol import wire
    from rollcast.shared.protocol.status import OVER

    found = run_loop(control.command(wire.Control(command=command), run_dir, broker, keys))
    state = "stopping" if command == "stop" and found.state not in OVER else found.state
    print(f"The run is {state}, at {found.env_steps:,} steps.")
