"""A member's link to the broker: it joins, sends heartbeats, and rejoins after a disconnection."""

import asyncio
import contextlib
import logging
import os
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from rollcast.shared.code import user_code
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config import layers
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.process.health import Service
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.status import OVER
from rollcast.shared.records import MAX_NAME_LENGTH, printable
from rollcast.shared.telemetry import logs
from rollcast.shared.telemetry.events import EventRecorder, error_record, event
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.stopwatch import REPORT_SECONDS
from rollcast.shared.transport.connection import (
    Address,
    Answer,
    Connection,
    Disconnected,
    HungUp,
    Refusal,
)

log = logging.getLogger(__name__)

PARTING_SECONDS = 3.0  # for handing over unsaved work after SIGTERM
_TAKEOVER_SECONDS = 2 * wire.SILENCE_SECONDS  # long enough for a frozen holder to be evicted


class Link:
    """The role sets `weights_version` and `meter`, and heartbeats report them."""

    config: Config
    welcome: wire.Welcome

    def __init__(
        self,
        address: Address,
        role: Literal["actor", "evaluator", "critic", "policy", "both"],
        name: str | None = None,
        device: str | None = None,
        policy: str | None = None,
    ) -> None:
        for flag, text in (("--name", name), ("--policy", policy)):
            if text is not None and (not text or printable(text, MAX_NAME_LENGTH) != text):
                raise UserError(f"{flag} takes 1 to {MAX_NAME_LENGTH} printable characters.")
        self.role = role
        self.weights_version = 0
        self.meter = Meter()
        self.pulse = wire.Pulse(state="waiting")
        self.on_pulse: Callable[[wire.Pulse], None] = lambda pulse: None
        self.describe_envs: Callable[[wire.Heartbeat], None] = lambda heartbeat: None
        self._address = address
        self._hello = wire.Hello(
            role=role,
            session=secrets.token_hex(8),
            host=printable(socket.gethostname(), MAX_NAME_LENGTH) or "unknown",
            pid=os.getpid(),
            name=name,
            device=device,
            policy=policy,
        )
        self._connection: Connection | None = None
        self._service = Service()
        self._durations_due = 0.0
        self._joined = asyncio.Event()
        self._over = asyncio.Event()
        self._waiting = logs.Throttle(log, 30.0, "offline")
        self._backlog = logs.Backlog(wire.MAX_LOG_LINES, wire.MAX_TEXT)
        logs.attach(self._backlog)
        self._events = EventRecorder(role)
        logs.ROOT.addHandler(self._events)

    async def serve(
        self,
        work: Callable[[], Awaitable[None]],
        stop: asyncio.Event,
        hand_over: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Do `work` as a member until the run is over or `stop` is set, and then leave."""

        async def until_stopped() -> None:
            await stop.wait()
            log.info("Stopping.")
            if hand_over and self._joined.is_set():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(hand_over(), PARTING_SECONDS)

        async def as_a_member() -> None:
            await self.connection()
            await work()

        try:
            # Heartbeats go on while the work winds down, since an environment may be slow to close.
            await first_of(
                self._service.run(),
                self._stay_joined(),
                first_of(as_a_member(), until_stopped(), self._over.wait()),
            )
        except Exception as error:
            # The caller reports it here; this is for the log in the run directory.
            for handler in (self._backlog, self._events):
                handler.handle(error_record(error))
            raise
        finally:
            await self._leave()
        if self.pulse.state == "failed":
            raise RunFailed(f"The run has failed: {self.pulse.reason}")

    async def connection(self) -> Connection:
        """The current connection, once there is one."""
        while not (self._connection and self._connection.is_open):
            self._joined.clear()
            await self._joined.wait()
        return self._connection

    async def ask(self, request: wire.Message, answer: type[Answer]) -> Answer:
        """Ask until answered, over as many connections as that takes."""
        while True:
            with contextlib.suppress(Disconnected):
                return await (await self.connection()).ask(request, answer)

    async def declare(self, spec: Spec, code: Fingerprint | None = None) -> None:
        """Tell the broker what this process's environment is like, now and on each return."""
        self._hello = self._hello.model_copy(update={"spec": spec, "code": code or {}})
        await self.ask(self._hello, wire.Welcome)

    async def _stay_joined(self) -> None:
        while True:
            connection = await self._join()
            while connection.is_open:
                connection.tell(self._heartbeat())
                self._service.in_the_run()
                await asyncio.sleep(wire.BEAT_SECONDS)
                if time.monotonic() - connection.last_heard > wire.SILENCE_SECONDS:
                    connection.close(Disconnected("it has gone silent"))
            self._joined.clear()
            log.warning(
                "Lost the broker at %s. Reconnecting.",
                self._address.endpoint,
                extra=event("offline"),
            )

    async def _join(self) -> Connection:
        self._service.describe(f"Waiting for a broker at {self._address.endpoint}")
        while True:
            # A new socket each time, since TCP can take minutes to notice that a path has healed.
            connection = Connection(self._address, self._hear)
            try:
                welcome = await self._introduce(connection)
                break
            except (Disconnected, TimeoutError) as error:
                connection.close()
                if isinstance(error, HungUp) and self._hello.run_id is None:
                    raise UserError(str(error)) from None
                self._waiting.warn(
                    f"No broker answers at {self._address.endpoint}. Still trying; "
                    "check the address if one is running."
                )
        self.config = layers.adopt(welcome.config, "The broker's config")
        user_code.expect(welcome.files)
        if self._hello.run_id is None:
            self.welcome = welcome
        self._hello = self._hello.model_copy(
            update={"run_id": welcome.run_id, "name": welcome.name}
        )
        self._connection = connection
        self._joined.set()
        log.info("Joined the run at %s as %s.", self._address.endpoint, welcome.name)
        self._service.describe(f"In the run as {welcome.name}")
        return connection

    async def _introduce(self, connection: Connection) -> wire.Welcome:
        give_up = time.monotonic() + _TAKEOVER_SECONDS
        while True:
            try:
                async with asyncio.timeout(wire.SILENCE_SECONDS / 2):
                    return await connection.ask(self._hello, wire.Welcome)
            except Refusal as refusal:
                if refusal.why != "taken" or time.monotonic() > give_up:
                    raise
            await asyncio.sleep(wire.BEAT_SECONDS)

    def _hear(self, pulse: wire.Pulse) -> None:
        if self._over.is_set():
            return
        self.pulse = pulse
        self.on_pulse(pulse)
        if pulse.state in OVER:
            log.info("The run has %s.", pulse.state)
            if self._connection:  # its last counts must not wait for an environment to close
                self._connection.tell(self._heartbeat())
            self._over.set()

    def _heartbeat(self) -> wire.Heartbeat:
        durations = None
        if (now := time.monotonic()) >= self._durations_due:
            durations, self._durations_due = self.meter.stopwatch.take(), now + REPORT_SECONDS
        heartbeat = wire.Heartbeat(
            weights_version=self.weights_version,
            metrics=self.meter.samples(),
            durations=durations,
            log=self._backlog.take(),
            events=[each.shortened() for each in self._events.take(wire.MAX_EVENTS)],
        )
        self.describe_envs(heartbeat)
        return heartbeat

    async def _leave(self) -> None:
        if connection := self._connection:
            self._durations_due = 0.0
            connection.tell(self._heartbeat())
            with contextlib.suppress(Disconnected, TimeoutError, UserError):
                await asyncio.wait_for(connection.ask(wire.Goodbye(), wire.Done), 0.5)
            connection.close()
