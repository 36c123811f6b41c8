"""Keeps each role of a run alive until the run is over."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rollcast import control
from rollcast.broker.reports import stored_status
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.launch.display import Display
from rollcast.launch.health import Health
from rollcast.launch.spawner import Process, Spawner
from rollcast.shared import wire
from rollcast.shared.errors import RollcastError, RunFailed, UserError
from rollcast.shared.lifecycle import describe_exit, first_of
from rollcast.shared.logs import LogFile
from rollcast.shared.status import OVER, Status
from rollcast.shared.transport.connection import Address, Connection, Disconnected, ask_once

_POLL_SECONDS = 0.5
_STOP_SECONDS = 6.0
_WARNING = re.compile(r"^\S+ \S+ WARNING (?!Lost the broker|No broker answers)(.*)")


@dataclass
class Job:
    name: str
    spawner: Spawner
    arguments: Callable[[], list[str]]
    health: Health = field(default_factory=Health)
    process: Process | None = None


class Supervisor:
    def __init__(self, directory: RunDirectory, keys: Path | None, display: Display) -> None:
        self._directory = directory
        self._keys = keys
        self._display = display
        self._console = LogFile(directory.logs, "console")
        self._status: Status | None = None  # the last that the broker gave
        self._listening = asyncio.Event()
        self._connection: Connection | None = None
        self.address: Address | None = None

    async def run(self, broker: Job, members: list[Job], stop: asyncio.Event) -> Status:
        """Returns how the run ended, unless a role could not be kept alive."""
        try:
            await first_of(
                self._keep_alive(broker),
                *(self._keep_member_alive(job) for job in members),
                self._watch(broker, members),
                stop.wait(),
            )
        except RollcastError as error:
            await self._end(broker, wire.Fail(reason=str(error)[: wire.MAX_TEXT]), wire.Done)
            if not self._directory.live_broker():
                self._record_failure(str(error))
            raise
        finally:
            if self._connection:
                self._connection.close()
        await self._end(broker, wire.Control(command="stop"), wire.StatusReport)
        if self._status and self._status.state == "failed":
            raise RunFailed(f"The run has failed: {self._status.reason}")
        return stored_status(self._directory)

    @property
    def _is_over(self) -> bool:
        return self._status is not None and self._status.state in OVER

    async def _keep_member_alive(self, job: Job) -> None:
        await self._listening.wait()
        await self._keep_alive(job)
        await asyncio.Event().wait()  # only the broker's end is the run's

    async def _keep_alive(self, job: Job) -> None:
        while not self._is_over:
            job.health.born(time.monotonic())
            job.process = job.spawner.spawn(
                job.name, job.arguments(), lambda line: self._hear(job, line)
            )
            code = await asyncio.shield(job.process.exit_code)
            if job.name == "broker" and code == 0:
                return
            if code >= 0:
                await self._poll()  # it may have left because the run is over
            if self._is_over:
                return
            if code == UserError.exit_code and not job.health.has_ever_worked:
                raise UserError(job.health.last_words(code))
            if (delay := job.health.died(code)) is None:
                raise RunFailed(
                    f"The run has failed: {job.name} died {job.health.fruitless} times in a row "
                    f"without making progress. {job.health.last_words(code)}"
                )
            self._announce(f"{job.name} {describe_exit(code)}. Restarting it.")
            await asyncio.sleep(delay)

    async def _watch(self, broker: Job, members: list[Job]) -> None:
        now = time.monotonic()
        while True:
            status = await self._poll()
            before, now = now, time.monotonic()
            present = {each.pid for each in status.members} if status else set()
            was_suspended = now - before > wire.SILENCE_SECONDS
            for job in (broker, *members):
                if job.process and job.process.pid in present:
                    job.health.seen(now)
                elif was_suspended or (status is None and job is not broker):
                    job.health.excuse(now)
                elif job.process and job.health.is_frozen(now):
                    self._announce(f"{job.name} is frozen. Killing it.")
                    job.process.kill()
                    job.health.excuse(now)
            await asyncio.sleep(_POLL_SECONDS if self.address else 0.02)

    async def _poll(self) -> Status | None:
        if self.address is None:
            live = self._directory.live_broker()
            if not (live and live.endpoint):
                return None
            self.address = control.address_of(live.endpoint, self._keys, "operator")
            self._listening.set()
        if not (self._connection and self._connection.is_open):
            self._connection = Connection(self.address)
        connection = self._connection
        try:
            async with asyncio.timeout(1):
                status = (await connection.ask(wire.AskStatus(), wire.StatusReport)).status
        except (Disconnected, TimeoutError):
            connection.close()
            return None
        self._status = status
        self._display.show(status)
        return status

    async def _end(self, broker: Job, request: wire.Message, answer: type[wire.Message]) -> None:
        """Have the broker end the run, which checkpoints it and sends the members home."""
        if self.address and broker.process and not broker.process.exit_code.done():
            with contextlib.suppress(Disconnected):
                await ask_once(self.address, request, answer, 1)
                await asyncio.wait([broker.process.exit_code], timeout=_STOP_SECONDS)

    def _record_failure(self, reason: str) -> None:
        """For `status`, since it may be the broker that could not be kept alive."""
        status = stored_status(self._directory)
        if status.state == "stopped":
            with contextlib.suppress(OSError):
                failed = status.model_copy(update={"state": "failed", "reason": reason})
                self._directory.write_status(failed)

    def _hear(self, job: Job, line: str) -> None:
        job.health.said(line)
        self._console.write(f"{job.name} | {line}")
        if warning := _WARNING.match(line):
            self._display.note(f"{job.name}: {warning[1]}")

    def _announce(self, message: str) -> None:
        self._console.write(f"launcher | {time.strftime('%F %T')} WARNING {message}")
        self._display.note(message)
