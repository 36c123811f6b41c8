"""Starts, talks to and ends one simulator process and its watchdog."""

import asyncio
import contextlib
import logging
import math
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import TypeVar

from rollcast.emulators.simulator import messages, watchdog
from rollcast.shared.process.lifecycle import (
    child_environment,
    describe_exit,
    hurried,
    uncancellable,
)

log = logging.getLogger(__name__)

Reply = TypeVar("Reply", bound=messages.Message)

_OPENING_SECONDS = 120.0  # at least, since imports can take far longer than a step
_SLOW_CLOSE_SECONDS = 5.0
_FROZEN_WATCHDOG_SECONDS = watchdog.CLOSING_SECONDS  # after those
# An answer is overdue after this long, and this many times as long as the slowest so far.
_OVERDUE_SECONDS, _OVERDUE_FACTOR = 5.0, 3


class EnvFailure(Exception):
    def __init__(self, raised: messages.Raised) -> None:
        super().__init__(raised.summary)
        self.raised = raised

    def as_sentence(self, subject: str) -> str:
        """A mistake's summary is one already."""
        return str(self) if self.raised.is_mistake else f"{subject} {self}"


class SimulatorProcess:
    """Both processes are in a session of their own, so Ctrl-C reaches only their owner."""

    def __init__(self) -> None:
        self._socket, requests = socket.socketpair()
        self._lifeline, lifeline = socket.socketpair()
        self._mark = secrets.token_hex(8)
        descriptors = lifeline.fileno(), requests.fileno()
        # The order of a set of strings would otherwise be one more source of chance.
        environment = {"PYTHONHASHSEED": "0"} | child_environment() | {watchdog.MARK: self._mark}
        with requests, lifeline:
            self._watchdog = subprocess.Popen(
                [sys.executable, "-P", watchdog.__file__, *map(str, descriptors)],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=2,  # an environment's prints must not get into --json output
                start_new_session=True,
                env=environment,
            )
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._turn = asyncio.Lock()  # a dashboard's requests come beside the steps
        self._has_failed = self._has_hung = False
        self._ending: asyncio.Task[int] | None = None
        self._awaited: tuple[float, asyncio.Timeout] | None = None  # since when, and until when
        self._patience = _OVERDUE_SECONDS

    @property
    def hung_seconds(self) -> float:
        """For how long an answer has been awaited, if it is overdue."""
        waited = asyncio.get_running_loop().time() - self._awaited[0] if self._awaited else 0
        return waited if waited > self._patience else 0

    def lose_patience(self) -> None:
        """Give up on the answer that is awaited as soon as it is overdue."""
        if self._awaited and not (timeout := self._awaited[1]).expired():
            timeout.reschedule(min(timeout.when() or math.inf, self._awaited[0] + self._patience))

    async def open(self, request: messages.Open) -> messages.Opened:
        seconds = max(request.config.env.step_timeout, _OPENING_SECONDS)
        return await self.ask(request, messages.Opened, seconds)

    async def ask(self, request: messages.Message, reply: type[Reply], seconds: float) -> Reply:
        async with self._turn:
            return await self._exchange(request, reply, seconds)

    async def render_previews(
        self, request: messages.RenderPreview, seconds: float
    ) -> messages.Previews | None:
        """None if the simulator had already failed, which is not the rendering's fault."""
        async with self._turn:
            if self._has_failed or self._ending or self._watchdog.poll() is not None:
                return None
            return await self._exchange(request, messages.Previews, seconds)

    async def close(self) -> int:
        """Wait until it and all that it has started are gone, and return its exit code."""
        self._ending = self._ending or asyncio.create_task(self._end())
        return await uncancellable(self._ending)

    async def _exchange(
        self, request: messages.Message, reply: type[Reply], seconds: float
    ) -> Reply:
        self._streams = self._streams or await asyncio.open_unix_connection(sock=self._socket)
        reader, writer = self._streams
        clock = asyncio.get_running_loop().time
        asked = clock()
        try:
            async with asyncio.timeout_at(asked + seconds) as timeout:
                if writer.is_closing():
                    raise ConnectionResetError
                writer.write(messages.pack(request))
                with self._awaiting(request, asked, timeout):
                    header = await reader.readexactly(messages.LENGTH.size)
                    answer = messages.unpack(
                        await reader.readexactly(*messages.LENGTH.unpack(header))
                    )
        except TimeoutError:
            self._has_hung = True  # and so may its close()
            summary = f"hung for {seconds:g} s (env.step_timeout)"
            if timeout.when() != asked + seconds:
                summary = f"had hung for {clock() - asked:.0f} s, and a restart was asked for"
            await self.close()
            answer = messages.Raised(summary=summary)
        except (asyncio.IncompleteReadError, ConnectionError):
            answer = messages.Raised(summary=describe_exit(await self.close()))
        if isinstance(answer, messages.Raised):
            self._has_failed = True
            raise EnvFailure(answer)
        assert isinstance(answer, reply)
        return answer

    @contextlib.contextmanager
    def _awaiting(
        self, request: messages.Message, asked: float, timeout: asyncio.Timeout
    ) -> Iterator[None]:
        if isinstance(request, messages.Open):  # whose imports say nothing of its steps
            yield
            return
        self._awaited = asked, timeout
        try:
            yield
        finally:
            self._awaited = None
            waited = asyncio.get_running_loop().time() - asked
            self._patience = max(self._patience, _OVERDUE_FACTOR * waited)

    async def _end(self) -> int:
        (self._streams[1] if self._streams else self._socket).close()
        with self._lifeline:
            with contextlib.suppress(OSError):  # the watchdog may have gone already
                self._lifeline.send(watchdog.CLOSE)
            if not await self._ends_within(_SLOW_CLOSE_SECONDS):
                log.warning(
                    "Waiting for the environment to close, for up to %g s.",
                    watchdog.CLOSING_SECONDS,
                )
                await self._ends_within(_FROZEN_WATCHDOG_SECONDS)
            if self._watchdog.poll() == 0:
                return int(self._lifeline.recv(16))
        # The watchdog itself has been killed, or is frozen.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._watchdog.pid, signal.SIGKILL)
        watchdog.kill_marked(self._mark)
        return self._watchdog.wait()

    async def _ends_within(self, seconds: float) -> bool:
        give_up = time.monotonic() + seconds
        while self._watchdog.poll() is None and time.monotonic() < give_up:
            if self._has_hung or hurried.is_set():
                with contextlib.suppress(OSError):
                    self._lifeline.shutdown(socket.SHUT_WR)
            await asyncio.sleep(0.01)
        return self._watchdog.returncode is not None
