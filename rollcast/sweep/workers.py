"""Runs `rollcast train` commands on this machine, several at once."""

import asyncio
import contextlib
import signal
from pathlib import Path
from typing import Protocol

from rollcast.launch.fork_spawner import ForkSpawner
from rollcast.shared.config.algorithms import built_in_modules
from rollcast.shared.process import cores

_PARTING_SECONDS = 30.0


class Workers(Protocol):
    cores: int

    async def run(self, arguments: list[str], log: Path) -> int:
        """The command's exit code. Cancelled, it has the run checkpoint and stop."""

    async def close(self) -> None: ...


class LocalWorkers:
    """Their commands stop in good order however this process ends."""

    def __init__(self) -> None:
        self.cores = cores.count()
        preload = [
            "rollcast.launch.api",
            "rollcast.launch.in_process.launcher",
            *built_in_modules(),
        ]
        self._spawner = ForkSpawner(preload, {"OMP_NUM_THREADS": "1"})

    async def run(self, arguments: list[str], log: Path) -> int:
        def note(line: str) -> None:
            with contextlib.suppress(OSError), log.open("a", encoding="utf-8") as file:
                print(line, file=file)

        process = self._spawner.spawn(name := str(log), arguments, note)
        try:
            return await asyncio.shield(process.exit_code)
        except asyncio.CancelledError:
            while not (process.pid or process.exit_code.done()):
                await asyncio.sleep(0.05)
            for number in (signal.SIGTERM, signal.SIGKILL):
                self._spawner.signal(name, number)
                await asyncio.wait([process.exit_code], timeout=_PARTING_SECONDS)
            raise

    async def close(self) -> None:
        await self._spawner.close()
