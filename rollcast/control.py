"""Reaches a run's broker, by its address or its run directory, to ask or to command."""

import asyncio
import functools
import os
import time
from dataclasses import dataclass
from pathlib import Path

from rollcast.broker.monitoring.reports import stored_status
from rollcast.shared.config.schema import MAX_ACTORS
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.process import variables
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.status import CUT_OFF, Status
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.metrics import LAST_SCRAPE_SECONDS
from rollcast.shared.telemetry.stopwatch import TimingProfile
from rollcast.shared.transport import endpoints, keys
from rollcast.shared.transport.connection import Address, Answer, Disconnected, ask_once

_ANSWER_SECONDS = 5.0
_FRESH_SECONDS = 5.0  # a run in process writes its status each second, between steps
_COMMAND_SECONDS = 30.0
_STOP_SECONDS = _COMMAND_SECONDS + LAST_SCRAPE_SECONDS


def address_of(broker: str, key_folder: Path | None, *holders: keys.Holder) -> Address:
    """`broker` is an endpoint, or the run directory of a broker on this machine."""
    if endpoints.is_one(broker):
        endpoint = endpoints.connectable(endpoints.parse(broker))
    elif (live := RunDirectory(broker).live_broker()) and live.endpoint:
        # A folder that was exported for another run must not lock us out of one with no keys.
        endpoint, key_folder = live.endpoint, live.keys and (key_folder or live.keys)
    elif Path(broker).is_dir() or "/" in broker:
        refuse_in_process(RunDirectory(broker))
        endpoint = endpoints.private_to(RunDirectory(broker).path)  # where its broker will listen
    else:
        raise UserError(
            f"--broker takes tcp://HOST:PORT, ipc://PATH or a run directory, not {broker!r}."
        )
    return Address(endpoint, keys.for_client(key_folder, *holders))


def is_in_process(directory: RunDirectory) -> bool:
    """Whether the run is training in process just now."""
    live = directory.live_broker()
    return bool(live and live.caller_pid)


def refuse_in_process(directory: RunDirectory) -> None:
    if (live := directory.live_broker()) and live.caller_pid:
        raise UserError(
            f"The run in {directory.path} is training in process (pid {live.caller_pid}), so "
            "nothing can join or steer it. Ctrl-C there checkpoints and stops it."
        )


@dataclass(frozen=True)
class RunTarget:
    """A run, as a command names it."""

    name: str  # an endpoint or a run directory
    directory: RunDirectory | None
    key_folder: Path | None

    @classmethod
    def of(cls, run_dir: Path | None, broker: str | None, key_folder: Path | None) -> "RunTarget":
        if run_dir and not broker:
            return cls(str(run_dir), RunDirectory.existing(run_dir), key_folder)
        if not run_dir and (name := broker or os.environ.get(variables.BROKER)):
            return cls(name, None, key_folder)
        raise UserError("Name the run either by its directory or with --broker ENDPOINT.")

    @property
    def at_rest(self) -> RunDirectory | None:
        """The run's directory if no broker is listening there, and else None."""
        live = self.directory and self.directory.live_broker()
        return None if live and live.endpoint else self.directory

    async def ask(
        self, request: wire.Message, answer: type[Answer], *holders: keys.Holder
    ) -> Answer:
        address = address_of(self.name, self.key_folder, *holders)
        try:
            return await ask_once(address, request, answer, _ANSWER_SECONDS)
        except Disconnected as error:
            problem = f"No broker answers at {address.endpoint} ({error})."
            if self.directory:
                raise RunFailed(f"{problem} It may be frozen, or on another machine.") from None
            raise UserError(f"{problem} Check the address, and that the run is live.") from None

    async def look(self, request: wire.Message, answer: type[Answer]) -> Answer | RunDirectory:
        """The broker's answer, or the directory to read if the run has no broker."""
        try:
            return self.at_rest or await self.ask(request, answer, *keys.PEERS)
        except RunFailed:
            if directory := self.at_rest:  # it has ended in the meantime
                return directory
            raise

    async def ask_if_live(self, request: wire.Message, answer: type[Answer]) -> Answer | None:
        """None if the run has no broker. Under a launcher one is on its way, and is waited for."""
        give_up = time.monotonic() + _COMMAND_SECONDS
        problem = "The broker has not started."
        while not self.directory or self.directory.live_broker() or self.directory.has_launcher:
            if self.directory:
                refuse_in_process(self.directory)
            if time.monotonic() > give_up:
                raise RunFailed(f"Gave up after {_COMMAND_SECONDS:g} s. {problem}")
            try:
                if not self.at_rest:
                    return await self.ask(request, answer, "operator")
            except RunFailed as error:
                problem = str(error)
            await asyncio.sleep(0.25)
        return None

    async def ask_live(self, request: wire.Message, answer: type[Answer]) -> Answer:
        if reply := await self.ask_if_live(request, answer):
            return reply
        raise UserError(
            f"{self.name} has no broker running. "
            f"Continue the run with `rollcast train --run-dir {self.name}`."
        )


async def status(run_dir: Path | None, broker: str | None, key_folder: Path | None) -> Status:
    found = await RunTarget.of(run_dir, broker, key_folder).look(
        wire.AskStatus(), wire.StatusReport
    )
    return found.status if isinstance(found, wire.StatusReport) else status_at_rest(found)


def status_at_rest(directory: RunDirectory) -> Status:
    """For a run whose broker is not listening. One in process keeps its status file fresh."""
    if is_in_process(directory) and (written := directory.last_status()):
        is_fresh = time.time() - directory.status.stat().st_mtime < _FRESH_SECONDS
        return written if is_fresh else written.out_of_date()
    stored = _stored_status(directory.path.absolute(), directory.stamp())
    is_restarting = stored.reason == CUT_OFF and directory.has_launcher
    is_continued = stored.state == "stopped" and directory.has_new_launcher
    is_coming = directory.live_broker() or is_restarting or is_continued
    return stored.model_copy(
        update={"state": "waiting", "reason": "for the broker"} if is_coming else {}
    )


@functools.lru_cache(maxsize=1)
def _stored_status(path: Path, stamp: object) -> Status:
    """That reads the log's last segment, and pages ask again and again."""
    return stored_status(RunDirectory(path))


async def profile(
    run_dir: Path | None, broker: str | None, key_folder: Path | None
) -> TimingProfile:
    found = await RunTarget.of(run_dir, broker, key_folder).look(
        wire.AskProfile(), wire.ProfileReport
    )
    return found.profile if isinstance(found, wire.ProfileReport) else found.last_profile()


async def reset_profile(run_dir: Path | None, broker: str | None, key_folder: Path | None) -> None:
    await RunTarget.of(run_dir, broker, key_folder).ask_live(wire.ResetProfile(), wire.Done)


async def scale(
    actors: int, run_dir: Path | None, broker: str | None, key_folder: Path | None
) -> None:
    if actors > MAX_ACTORS:
        raise UserError(f"--actors is {MAX_ACTORS:,} at most. More may join by hand.")
    await RunTarget.of(run_dir, broker, key_folder).ask_live(
        wire.ScaleActors(actors=actors), wire.Done
    )


async def command(
    control: wire.Control, run_dir: Path | None, broker: str | None, key_folder: Path | None
) -> Status:
    """A stop returns once the run directory is free, if that is what named the run."""
    target = RunTarget.of(run_dir, broker, key_folder)
    if control.command != "stop" or target.directory is None:
        return (await target.ask_live(control, wire.StatusReport)).status
    # It is said again and again, since a launcher's next broker will not have heard it.
    give_up = time.monotonic() + _STOP_SECONDS
    while await target.ask_if_live(control, wire.StatusReport):
        if time.monotonic() > give_up:
            raise RunFailed(f"The run is still stopping after {_STOP_SECONDS:g} s.")
        await asyncio.sleep(0.25)
    return stored_status(target.directory)
