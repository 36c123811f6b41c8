"""The launcher's end of a fork server."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rollcast.launch import fork_server
from rollcast.launch.spawner import ACTOR_PARTING_SECONDS, Process
from rollcast.shared.process.lifecycle import child_environment, hurried
from rollcast.shared.process.variables import HAS_LAUNCHER

# NumPy's threads would only spin beside the learners, and must not exist at a fork.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}
_FOR_ROLES = {HAS_LAUNCHER: "1"}


class ForkSpawner:
    def __init__(self, preload: Sequence[str], variables: Mapping[str, str] = _FOR_ROLES) -> None:
        """`variables` are for its processes, where the environment does not set them."""
        self._preload, self._variables = preload, {**_ENVIRONMENT, **variables}
        self._processes: dict[str, Process] = {}
        self._start_server()

    def spawn(self, name: str, arguments: list[str], on_line: Callable[[str], None]) -> Process:
        if self._listener.done():
            self._start_server()
        process = self._processes[name] = Process.of(arguments, on_line)
        with contextlib.suppress(BrokenPipeError):  # the listener reports it as an exit
            self._requests.write(
                json.dumps({"name": name, "arguments": arguments}).encode() + b"\n"
            )
        return process

    def options_to_reach(self, endpoint: str, keys: Path | None) -> list[str]:
        return [f"--broker={endpoint}", *([f"--keys={keys}"] if keys else [])]

    def signal(self, name: str, number: signal.Signals) -> None:
        if (process := self._processes.get(name)) and process.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)

    async def close(self) -> None:
        await self._let_environments_close()
        if not any(process.pid for process in self._processes.values()):
            self._server.kill()  # it may still be importing
        self._requests.close()
        try:
            await asyncio.wait([self._listener], timeout=fork_server.GRACE_SECONDS + 2)
        finally:
            self._server.kill()
            self._server.wait()

    async def _let_environments_close(self) -> None:
        """The server gives its children only seconds, since it takes the launcher for killed."""
        waited_for = [
            each for each in self._processes.values() if each.has_environments and each.pid
        ]
        for name in self._processes if waited_for else ():
            self.signal(name, signal.SIGTERM)
            self.signal(name, signal.SIGCONT)
        give_up = time.monotonic() + ACTOR_PARTING_SECONDS
        exits = {each.exit_code for each in waited_for}
        while exits and time.monotonic() < give_up and not hurried.is_set():
            _, exits = await asyncio.wait(exits, timeout=0.1)

    def _start_server(self) -> None:
        module = [sys.executable, "-P", "-m", fork_server.__name__]
        self._server = subprocess.Popen(
            [*module, "rollcast.cli:main", "rollcast.cli", *self._preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=self._variables | child_environment(),
            start_new_session=True,  # Ctrl-C is for the launcher, which stops things in order
        )
        assert self._server.stdin
        self._requests = self._server.stdin
        self._listener = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        events = asyncio.StreamReader(limit=1 << 20)
        await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(events), self._server.stdout
        )
        async for line in events:
            with contextlib.suppress(ValueError):  # something printed as it was imported
                self._hear(json.loads(line))
        self._server.wait()
        for name in list(self._processes):  # they have died with their server
            self._hear({"name": name, "code": -signal.SIGKILL})

    def _hear(self, event: object) -> None:
        match event:
            case {"name": name, "pid": pid}:
                self._processes[name].pid = pid
            case {"name": name, "line": line}:
                self._processes[name].on_line(line)
            case {"name": name, "code": code}:
                self._processes.pop(name).exit_code.set_result(code)
