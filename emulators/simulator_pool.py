"""A pool of environments in a child process, which is replaced when it fails."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import subprocess
import sys
from typing import Self, TypeVar

from rollcast.emulators import simulator, simulator_wire
from rollcast.emulators.pool import Event, Move, Picture
from rollcast.shared import seeds
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.league import Course
from rollcast.shared.lifecycle import child_environment, describe_exit
from rollcast.shared.meter import Meter
from rollcast.shared.records import Array, Record
from rollcast.shared.spec import Spec
from rollcast.shared.tiles import Detail

log = logging.getLogger(__name__)

Reply = TypeVar("Reply", bound=Record)

MAX_FAILURES = 5  # in a row, with no step in between
_OPENING_SECONDS = 120.0  # at least, since imports can take far longer than a step
_CLOSING_SECONDS = 1.0


class EnvFailure(Exception):
    def __init__(self, raised: simulator_wire.Raised) -> None:
        super().__init__(raised.summary)
        self.raised = raised


class Child:
    """One simulator process, in a process group of its own."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", simulator.__name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,  # an environment's prints must not get into --json output
                start_new_session=True,
                env=child_environment(),
            )
        self.pid = self._process.pid
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._turn = asyncio.Lock()  # a dashboard's requests come beside the steps
        self._has_failed = self._is_closed = False

    async def ask(self, request: Record, reply: type[Reply], seconds: float) -> Reply:
        async with self._turn:
            return await self._exchange(request, reply, seconds)

    async def glance(
        self, request: simulator_wire.Glance, seconds: float
    ) -> simulator_wire.Glanced | None:
        """None after a failure, which was no fault of the picture's."""
        async with self._turn:
            if self._has_failed or self._process.poll() is not None:
                return None
            return await self._exchange(request, simulator_wire.Glanced, seconds)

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
            await self.close(patience=0)
            answer = simulator_wire.Raised(summary=f"hung for {seconds:g} s (env.step_timeout)")
        except (asyncio.IncompleteReadError, ConnectionError):
            await self.close()
            answer = simulator_wire.Raised(summary=describe_exit(self._process.returncode))
        if isinstance(answer, simulator_wire.Raised):
            self._has_failed = True
            raise EnvFailure(answer)
        assert isinstance(answer, reply)
        return answer

    async def close(self, patience: float = _CLOSING_SECONDS) -> None:
        """Let it close its environments, and then kill whatever is left of its group."""
        if self._is_closed:
            return
        (self._streams[1] if self._streams else self._socket).close()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    while self._process.poll() is None:
                        await asyncio.sleep(0.01)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._is_closed = True

    async def open(
        self, config: Config, count: int, renders: bool = False
    ) -> simulator_wire.Opened:
        seconds = max(config.env.step_timeout, _OPENING_SECONDS)
        return await self.ask(
            simulator_wire.Open(config=config, count=count, renders=renders),
            simulator_wire.Opened,
            seconds,
        )


async def describe(config: Config) -> Spec:
    """The spec of an environment, which is made but never stepped."""
    child = Child()
    try:
        return (await child.open(config, 1)).spec
    except EnvFailure as failure:
        if failure.raised.is_mistake:
            raise UserError(str(failure)) from None
        raise UserError(
            f"env.id: while it was being made, {config.env.id} {failure}\n"
            "Check env.kwargs, and that what the environment needs is installed."
        ) from None
    finally:
        await child.close()


class SimulatorPool:
    spec: Spec
    size: int
    seats: int

    def __init__(
        self, config: Config, count: int, seed: int, meter: Meter, *, renders: bool = False
    ) -> None:
        self._renders = renders
        self._config, self._timeout = config, config.env.step_timeout
        self._count = count
        self._seed = seed
        self._meter = meter
        meter.add("env_restarts", 0)  # so that the first is an increase
        self._child: Child | None = None
        self._course = Course()
        self._moves: list[Move] = []
        self._restarts: set[int] = set()
        self.reset(seed)
        self._replacements = 0
        self._failures = 0
        self._has_stepped = False

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        opened = await self._start()
        self.spec, self.size, self.seats = opened.spec, opened.size, opened.seats
        self._dtypes = {name: own.dtype for name, own in self.spec.sides.items()}

    def send(self, slots: Array, actions: Array) -> None:
        self._moves.append((slots, actions))

    def steer(self, course: Course) -> None:
        self._course = course

    def pause(self) -> None:
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        self._is_resetting = True
        self._reset_seed = seed

    def restart(self, place: int) -> None:
        """Cut that game short, at the next poll."""
        self._restarts.add(place)

    async def poll(self) -> list[Event]:
        while True:
            assert self._child, "the pool is not open"
            request = self._next_request()
            try:
                reply = await self._child.ask(request, simulator_wire.Stepped, self._timeout)
            except EnvFailure as failure:
                await self._give_up_on_child(failure)
                self.spec.require_same((await self._start()).spec)
                continue
            if isinstance(request, simulator_wire.Step):
                self._failures, self._has_stepped = 0, True
            return reply.unpack(self._dtypes)

    async def render(self) -> Picture:
        assert self._child, "the pool is not open"
        try:
            return await self._child.ask(simulator_wire.Render(), Picture, self._timeout)
        except EnvFailure as failure:
            raise UserError(f"The environment cannot be filmed: {failure}") from None

    async def glance(self, places: list[tuple[int, Detail]]) -> simulator_wire.Glanced | None:
        """None while there is no game. Raises EnvFailure, and leaves a crash to the next poll."""
        if self._is_resetting or not self._child:
            return None
        return await self._child.glance(simulator_wire.Glance(places=places), self._timeout)

    async def close(self) -> None:
        if self._child:
            await self._child.close()

    def _next_request(self) -> Record:
        """The other games' moves wait out a restart."""
        places, self._restarts = sorted(self._restarts), set()
        if places and not self._is_resetting:
            return simulator_wire.Restart(places=places, course=self._course)
        moves, self._moves = self._moves, []
        if self._is_resetting:
            self._is_resetting = False
            return simulator_wire.Reset(seed=self._reset_seed, course=self._course)
        return simulator_wire.Step(moves=moves, course=self._course)

    async def _start(self) -> simulator_wire.Opened:
        while True:
            self._child = Child()
            self._meter.watch_env(self._child.pid)
            try:
                return await self._child.open(self._config, self._count, self._renders)
            except EnvFailure as failure:
                await self._give_up_on_child(failure)

    async def _give_up_on_child(self, failure: EnvFailure) -> None:
        if failure.raised.is_mistake and not self._has_stepped:
            raise UserError(str(failure)) from None
        self._failures += 1
        if self._failures >= MAX_FAILURES:
            raise RunFailed(
                f"The environment failed {MAX_FAILURES} times in a row. The last time, it {failure}"
            ) from None
        log.warning("%s", f"Replacing the environment: {failure}\n{failure.raised.trace}".strip())
        await self.close()
        self._meter.add("env_restarts")
        self._replacements += 1
        self.reset(seeds.derive(self._seed, self._replacements))
        await asyncio.sleep(0.1 * (self._failures - 1) ** 2)
