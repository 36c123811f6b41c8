"""One simulator process and its warden, as their owner sees them."""

import asyncio
import contextlib
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from typing import TypeVar

from rollcast.emulators import simulator_wire, warden
from rollcast.shared import variables
from rollcast.shared.lifecycle import child_environment, describe_exit, hurried, uncancellable
from rollcast.shared.records import Record

log = logging.getLogger(__name__)

Reply = TypeVar("Reply", bound=Record)

_OPENING_SECONDS = 120.0  # at least, since imports can take far longer than a step
_SLOW_CLOSE_SECONDS = 5.0
_FROZEN_WARDEN_SECONDS = warden.CLOSING_SECONDS  # after those


class EnvFailure(Exception):
    def __init__(self, raised: simulator_wire.Raised) -> None:
        super().__init__(raised.summary)
        self.raised = raised


class SimulatorProcess:
    """They have a session of their own, so Ctrl-C reaches only the owner."""

    def __init__(self) -> None:
        self._socket, requests = socket.socketpair()
        self._lifeline, lifeline = socket.socketpair()
        self._mark = secrets.token_hex(8)
        descriptors = lifeline.fileno(), requests.fileno()
        # The order of a set of strings would otherwise be one more source of chance.
        environment = {"PYTHONHASHSEED": "0"} | child_environment() | {variables.WARDEN: self._mark}
        with requests, lifeline:
            self._warden = subprocess.Popen(
                [sys.executable, "-P", "-m", warden.__name__, *map(str, descriptors)],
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

    async def open(self, request: simulator_wire.Open) -> simulator_wire.Opened:
        seconds = max(request.config.env.step_timeout, _OPENING_SECONDS)
        return await self.ask(request, simulator_wire.Opened, seconds)

    async def ask(self, request: Record, reply: type[Reply], seconds: float) -> Reply:
        async with self._turn:
            return await self._exchange(request, reply, seconds)

    async def glance(
        self, request: simulator_wire.Glance, seconds: float
    ) -> simulator_wire.Glanced | None:
        """None after a failure, which was no fault of the picture's."""
        async with self._turn:
            if self._has_failed or self._ending or self._warden.poll() is not None:
                return None
            return await self._exchange(request, simulator_wire.Glanced, seconds)

    async def close(self) -> int:
        """Wait until it and all that it has started are gone, and return its exit code."""
        self._ending = self._ending or asyncio.create_task(self._end())
        return await uncancellable(self._ending)

    async def _exchange(self, request: Record, reply: type[Reply], seconds: float) -> Reply:
        self._streams = self._streams or await asyncio.open_unix_connection(sock=self._socket)
        reader, writer = self._streams
        try:
            async with asyncio.timeout(seconds):
                if writer.is_closing():
                    raise ConnectionResetError
                writer.write(simulator_wire.pack(request))
                (length,) = simulator_wire.LENGTH.unpack(
                    await reader.readexactly(simulator_wire.LENGTH.size)
                )
                answer = simulator_wire.unpack(await reader.readexactly(length))
        except TimeoutError:
            self._has_hung = True  # and so may its close()
            await self.close()
            answer = simulator_wire.Raised(summary=f"hung for {seconds:g} s (env.step_timeout)")
        except (asyncio.IncompleteReadError, ConnectionError):
            answer = simulator_wire.Raised(summary=describe_exit(await self.close()))
        if isinstance(answer, simulator_wire.Raised):
            self._has_failed = True
            raise EnvFailure(answer)
        assert isinstance(answer, reply)
        return answer

    async def _end(self) -> int:
        (self._streams[1] if self._streams else self._socket).close()
        with self._lifeline:
            with contextlib.suppress(OSError):  # the warden may have gone already
                self._lifeline.send(warden.CLOSE)
            if not await self._ends_within(_SLOW_CLOSE_SECONDS):
                log.warning(
                    "Waiting for the environment to close, for up to %g s.", warden.CLOSING_SECONDS
                )
                await self._ends_within(_FROZEN_WARDEN_SECONDS)
            if self._warden.poll() == 0:
                return int(self._lifeline.recv(16))
        # The warden itself has been killed, or is frozen.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._warden.pid, signal.SIGKILL)
        warden.kill_marked(self._mark)
        return self._warden.wait()

    async def _ends_within(self, seconds: float) -> bool:
        give_up = time.monotonic() + seconds
        while self._warden.poll() is None and time.monotonic() < give_up:
            if self._has_hung or hurried.is_set():
                with contextlib.suppress(OSError):
                    self._lifeline.shutdown(socket.SHUT_WR)
            await asyncio.sleep(0.01)
        return self._warden.returncode is not None
