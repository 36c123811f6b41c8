"""`rollcast dashboard`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rollcast.cli.android.commands import Serials
from rollcast.cli.options import Assignments, RoleKeys
from rollcast.shared.errors import UserError
from rollcast.shared.process import variables


def dashboard(
    source: Annotated[
        str | None,
        Argument(
            metavar="[RUN_DIR]", help="The run directory. With --devices: a profile or a config."
        ),
    ] = None,
    broker: Annotated[
        str | None,
        Option(metavar="ENDPOINT", help="The broker's address, if it is not on this machine."),
    ] = None,
    http: Annotated[str, Option(metavar="HOST:PORT", help="Where to listen.")] = "127.0.0.1:8090",
    devices: Annotated[
        bool, Option("--devices", help="Show Android devices, with no run.")
    ] = False,
    serials: Serials = None,
    demos: Annotated[
        Path | None,
        Option(metavar="DIR", help="With --devices, the folder for recordings. By default, demos."),
    ] = None,
    keys: RoleKeys = None,
    assignments: Assignments = None,
) -> None:
    """Serve a page that shows every environment, and lets you step in."""
    from rollcast.shared.errors import extra
    from rollcast.shared.process.lifecycle import run_role
    from rollcast.shared.storage.run_directory import RunDirectory
    from rollcast.shared.transport import endpoints

    with extra("ui", "`rollcast dashboard`"):
        from rollcast.dashboard import server
    if devices:
        if broker or (source and endpoints.is_one(source.partition(",")[0])):
            raise UserError("--devices takes no address. Name each device with --serial HOST:PORT.")
        folder = demos or Path("demos")
        run_role(partial(server.of_devices, source, serials or (), assignments or (), folder, http))
    if serials or demos or assignments:
        raise UserError("--serial, --demos and --set go with --devices. A run has its own.")
    broker = broker or (None if source else os.environ.get(variables.BROKER))
    if not (source or broker):
        raise UserError("Name a run directory, or give --broker ENDPOINT or --devices.")
    directory = None
    if source:
        directory = RunDirectory(source) if broker else RunDirectory.existing(source)
    run_role(partial(server.of_a_run, directory, broker, keys, http))
