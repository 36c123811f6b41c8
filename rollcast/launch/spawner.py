"""What a launcher needs of a place that runs its commands."""

import asyncio
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass
class Process:
    on_line: Callable[[str], None]
    pid: int | None = None  # until it has started
    host: str = field(default_factory=socket.gethostname)
    exit_code: asyncio.Future[int] = field(default_factory=asyncio.Future)


class Spawner(Protocol):
    def spawn(self, name: str, arguments: list[str], on_line: Callable[[str], None]) -> Process:
        """Run `rollcast ARGUMENTS`. The last process of that name must have exited."""

    def options_to_reach(self, endpoint: str, keys: Path | None) -> list[str]:
        """What its processes must be told, to join a broker that this machine finds there."""

    def signal(self, name: str, number: signal.Signals) -> None:
        """Send SIGTERM or SIGKILL, if that process is there."""

    async def close(self) -> None:
        """End every process, politely at first."""
