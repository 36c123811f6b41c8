"""Reaches a run's broker, by its address or its run directory, to ask or to command."""

import asyncio
import time
from pathlib import Path

from rollcast.broker.reports import stored_status
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.shared import wire
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.status import Status
from rollcast.shared.transport import endpoints, keys
from rollcast.shared.transport.connection import Address, Disconnected, ask_once

_ANSWER_SECONDS = 5.0
_COMMAND_SECONDS = 30.0


def address_of(broker: str, key_folder: Path | None, *holders: keys.Holder) -> Address:
    """`broker` is an endpoint, or the run directory of a broker on this machine."""
    if "://" in broker or endpoints.host_and_port(broker):
        endpoint = endpoints.connectable(endpoints.parse(broker))
    elif (live := RunDirectory(broker).live_broker()) and live.endpoint:
        endpoint, key_folder = live.endpoint, key_folder or live.keys
    elif Path(broker).is_dir() or "/" in broker:
        endpoint = endpoints.private_to(RunDirectory(broker).path)  # where its broker will listen
    else:
        raise UserError(
            f"--broker takes tcp://HOST:PORT, ipc://PATH or a run directory, not {broker!r}."
        )
    return Address(endpoint, keys.for_client(key_folder, *holders))


async def status(run_dir: Path | None, broker: str | None, key_folder: Path | None) -> Status:
    """From the broker if the run has one, and from its directory otherwise."""
    directory = _directory(run_dir, broker)
    if directory and not ((live := directory.live_broker()) and live.endpoint):
        stored = stored_status(directory)
        loading = {"state": "waiting", "reason": "for the broker"}
        is_coming = live or (directory.has_launcher and stored.state == "stopped")
        return stored.model_copy(update=loading) if is_coming else stored
    address = address_of(broker or str(run_dir), key_folder, *keys.PEERS)
    try:
        return await _ask(address, wire.AskStatus(), is_known=directory is not None)
    except RunFailed:
        if directory and not directory.live_broker():  # it has ended in the meantime
            return stored_status(directory)
        raise


async def command(
    control: wire.Control, run_dir: Path | None, broker: str | None, key_folder: Path | None
) -> Status:
    """A stop returns once the run directory is free, if that is what named the run."""
    directory = _directory(run_dir, broker)
    if directory is None:
        return await _ask(address_of(str(broker), key_folder, "operator"), control, is_known=False)

    # Under a launcher there may be no broker just now, and the next one has not heard the stop.
    give_up = time.monotonic() + _COMMAND_SECONDS
    problem = "The broker has not started."
    while (live := directory.live_broker()) or directory.has_launcher:
        if time.monotonic() > give_up:
            raise RunFailed(
                f"Could not {control.command} the run in {_COMMAND_SECONDS:g} s. {problem}"
            )
        if live and live.endpoint:
            try:
                address = address_of(live.endpoint, key_folder or live.keys, "operator")
                answer = await _ask(address, control, is_known=True)
                if control.command != "stop":
                    return answer
                problem = "It is still stopping."
            except RunFailed as error:
                problem = str(error)
        await asyncio.sleep(0.25)
    if control.command == "stop":
        return stored_status(directory)
    raise UserError(
        f"{run_dir} has no broker running. "
        f"Continue the run with `rollcast train --run-dir {run_dir}`."
    )


def _directory(run_dir: Path | None, broker: str | None) -> RunDirectory | None:
    if (run_dir is None) == (broker is None):
        raise UserError("Name the run either by its directory or with --broker ENDPOINT.")
    return RunDirectory.existing(run_dir) if run_dir else None


async def _ask(address: Address, request: wire.Message, *, is_known: bool) -> Status:
    try:
        return (await ask_once(address, request, wire.StatusReport, _ANSWER_SECONDS)).status
    except Disconnected as error:
        problem = f"No broker answers at {address.endpoint} ({error})."
        if is_known:
            raise RunFailed(f"{problem} It may be frozen, or on another machine.") from None
        raise UserError(f"{problem} Check the address, and that the run is live.") from None
