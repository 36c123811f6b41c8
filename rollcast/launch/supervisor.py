"""Keeps each role of a run alive until the run is over."""

import asyncio
import contextlib
import signal
import time

from rollcast import control
from rollcast.broker.monitoring.reports import stored_status
from rollcast.launch.display import Display
from rollcast.launch.health import Health
from rollcast.launch.jobs import Job, Jobs
from rollcast.launch.spawner import Process
from rollcast.shared.errors import RollcastError, RunFailed, UserError
from rollcast.shared.process.lifecycle import describe_exit, first_of, hurried
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.events import Event, EventKind
from rollcast.shared.protocol.status import OVER, Status
from rollcast.shared.telemetry.events import split_output
from rollcast.shared.telemetry.logs import LogFile
from rollcast.shared.telemetry.metrics import LAST_SCRAPE_SECONDS
from rollcast.shared.transport.connection import Address, Connection, Disconnected, ask_once

_POLL_SECONDS = 0.5
_STOP_SECONDS = 6.0
_STALE_SECONDS = 3.0
_SIGNAL_SECONDS = 2.0  # that a scheduler may take to signal every process


class Supervisor:
    def __init__(self, jobs: Jobs, display: Display) -> None:
        self._jobs = jobs
        self._directory = jobs.directory
        self._display = display
        self._console = LogFile(jobs.directory.logs, "console")
        self._broker = jobs.broker()
        self._members: dict[str, Job] = {}
        self._health: dict[str, Health] = {}  # also of members that have left
        self._actors = jobs.config.actors.count
        self._status: Status | None = None  # the last that the broker gave
        self._listening = asyncio.Event()
        self._connection: Connection | None = None
        self._address: Address | None = None

    async def run(self, stop: asyncio.Event) -> Status:
        """Returns how the run ended, unless a role could not be kept alive."""
        try:
            # Only the broker's end is the run's.
            await first_of(
                self._keep_alive(self._broker), self._keep_members(), self._watch(), stop.wait()
            )
        except RollcastError as error:
            await self._end(wire.Fail(reason=str(error)[: wire.MAX_TEXT]), wire.Done)
            if not self._directory.live_broker():
                self._record_failure(str(error))
            raise
        finally:
            if self._connection:
                self._connection.close()
        await self._end(wire.Control(command="stop"), wire.StatusReport)
        if self._status and self._status.state == "failed":
            raise RunFailed(f"The run has failed: {self._status.reason}")
        status = stored_status(self._directory)
        if status.state == "finished":
            self._require_evaluator_worked()
        return status

    def _require_evaluator_worked(self) -> None:
        """A short run can be over before an evaluator has used up its tries."""
        health = self._health.get("evaluator")
        if health and health.env_failure and not health.has_ever_worked:
            raise RunFailed(
                f"The run has finished in {self._directory.path}, but was never evaluated: the "
                f"evaluator could not open the environment. {health.env_failure}\n"
                "If each copy needs a port or a file of its own, give the factory a `worker_id` "
                "parameter. If there can be only one copy, set env.realtime = true."
            )

    @property
    def _is_over(self) -> bool:
        return self._status is not None and self._status.state in OVER

    async def _keep_members(self) -> None:
        """Start and stop members, so that those that `Jobs` lists are always running."""
        await self._listening.wait()
        tasks: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                wanted = self._jobs.members(self._actors)
                for name, command in wanted.items():
                    if name not in tasks and not self._is_over:
                        self._members[name] = self._jobs.member(name, command)
                        self._health[name] = self._members[name].health
                        tasks[name] = asyncio.create_task(self._keep_alive(self._members[name]))
                for name, job in list(self._members.items()):
                    job.is_dismissed |= name not in wanted
                    if job.is_dismissed:  # again each time, since it may not have started yet
                        job.spawner.signal(name, signal.SIGTERM)
                    if tasks[name].done():
                        del self._members[name]
                        tasks.pop(name).result()
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _keep_alive(self, job: Job) -> None:
        while not (self._is_over or job.is_dismissed):
            job.health.started(time.monotonic())
            job.process = job.spawner.spawn(
                job.name, job.arguments(), lambda line: self._hear(job, line)
            )
            code = await asyncio.shield(job.process.exit_code)
            if job.is_dismissed or (job is self._broker and code == 0):
                return
            is_mistake = code == UserError.exit_code
            if is_mistake and job.process.has_environments:  # however many good steps came first
                raise UserError(job.health.last_words(code))
            if code == 0:  # it may be the first to have heard a signal to the whole job
                await asyncio.sleep(_SIGNAL_SECONDS)
            if code >= 0:
                await self._poll()  # it may have left because the run is over
            if self._is_over:
                return
            if is_mistake and not job.health.has_ever_worked:
                raise UserError(job.health.last_words(code))
            if (delay := job.health.died(code)) is None:
                raise RunFailed(
                    f"The run has failed: {job.name} died {job.health.deaths_without_progress} "
                    f"times in a row without making progress. {job.health.last_words(code)}"
                )
            self._announce("restart", f"{job.name} {describe_exit(code)}. Restarting it.")
            await asyncio.sleep(delay)

    async def _watch(self) -> None:
        now = answered = time.monotonic()
        while True:
            status = await self._poll()
            before, now = now, time.monotonic()
            if status:
                answered = now
            elif self._status and not self._is_over and now - answered > _STALE_SECONDS:
                self._display.show_out_of_date(self._status)
            present = {(each.host, each.pid) for each in status.members} if status else set()
            was_suspended = now - before > wire.SILENCE_SECONDS
            for job in (self._broker, *self._members.values()):
                if not (job.process and job.process.pid):  # it may be waiting for a place to run
                    job.health.excuse(now)
                elif (job.process.host, job.process.pid) in present:
                    job.health.seen(now)
                elif was_suspended or (status is None and job is not self._broker):
                    job.health.excuse(now)
                elif job.health.is_frozen(now):
                    self._announce(
                        "lost", f"{job.name} is frozen, or its host is gone. Killing it."
                    )
                    job.spawner.signal(job.name, signal.SIGKILL)
                    job.health.excuse(now)
            await asyncio.sleep(_POLL_SECONDS if self._address else 0.02)

    async def _poll(self) -> Status | None:
        if self._address is None:
            live = self._directory.live_broker()
            if not (live and live.endpoint):
                return None
            self._address = control.address_of(live.endpoint, self._jobs.placement.keys, "operator")
            self._jobs.endpoint = self._address.endpoint
            self._listening.set()
        if not (self._connection and self._connection.is_open):
            self._connection = Connection(self._address)
        connection = self._connection
        try:
            async with asyncio.timeout(1):
                status = (await connection.ask(wire.AskStatus(), wire.StatusReport)).status
        except (Disconnected, TimeoutError):
            connection.close()
            return None
        self._status = status
        if status.wanted_actors is not None and status.wanted_actors != self._actors:
            self._display.note(f"Scaling actors from {self._actors} to {status.wanted_actors}.")
            self._actors = status.wanted_actors
        self._display.show(status)
        return status

    async def _end(self, request: wire.Message, answer: type[wire.Message]) -> None:
        """Have the broker end the run, which checkpoints it and tells the members to exit."""
        broker = self._broker
        if self._address and broker.process and not broker.process.exit_code.done():
            with contextlib.suppress(Disconnected):
                await ask_once(self._address, request, answer, 1)
                await self._await_exit(broker.process)

    async def _await_exit(self, broker: Process) -> None:
        """One that serves metrics stays until Prometheus has seen the end."""
        await asyncio.wait([broker.exit_code], timeout=_STOP_SECONDS)
        if self._jobs.placement.http and not broker.exit_code.done():
            self._display.say("Waiting for Prometheus's next scrape. Ctrl-C skips that.")
            give_up = time.monotonic() + LAST_SCRAPE_SECONDS
            while not (broker.exit_code.done() or hurried.is_set()) and time.monotonic() < give_up:
                await asyncio.sleep(_POLL_SECONDS)

    def _record_failure(self, reason: str) -> None:
        """For `status`, since it may be the broker that could not be kept alive."""
        status = stored_status(self._directory)
        if status.state == "stopped":
            with contextlib.suppress(OSError):
                failed = status.model_copy(update={"state": "failed", "reason": reason})
                self._directory.write_status(failed)
            self._record("failed", reason[: wire.MAX_TEXT])

    def _hear(self, job: Job, line: str) -> None:
        printed, event = split_output(line)
        if printed or not event:
            job.health.said(printed)
            self._console.write(f"{job.name} | {printed}")
        if event:
            job.health.reported(event)
            if event.is_trouble and event.kind not in ("offline", "error"):  # which ends the role
                self._display.note(f"{job.name}: {event.headline}")

    def _announce(self, kind: EventKind, message: str) -> None:
        self._record(kind, message)
        self._console.write(f"launcher | {time.strftime('%F %T')} WARNING {message}")
        self._display.note(message)

    def _record(self, kind: EventKind, text: str) -> None:
        self._directory.events.append(
            Event(time=time.time(), kind=kind, source="launcher", text=text, is_trouble=True)
        )
