"""What a launcher needs of a place that runs its commands."""

import asyncio
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from rollcast.emulators.simulator.watchdog import CLOSING_SECONDS

# After SIGTERM, an actor or evaluator has this long to hand over and close its environments.
ACTOR_PARTING_SECONDS = CLOSING_SECONDS + 10


@dataclass
class Process:
    on_line: Callable[[str], None]
    has_environments: bool
    pid: int | None = None  # until it has started
    host: str = field(default_factory=socket.gethostname)
    exit_code: asyncio.Future[int] = field(default_factory=asyncio.Future)

    @classmethod
    def of(cls, arguments: list[str], on_line: Callable[[str], None]) -> "Process":
        return cls(on_line, has_environments=arguments[0] == "actor")


class Spawner(Protocol):
    def spawn(self, name: str, arguments: list[str], on_line: Callable[[str], None]) -> Process:
        """Run `rollcast ARGUMENTS`. The last process of that name must have exited."""

    def options_to_reach(self, endpoint: str, keys: Path | None) -> list[str]:
        """What its processes must be told, to join a broker that this machine finds there."""

    def signal(self, name: str, number: signal.Signals) -> None:
        """Send SIGTERM or SIGKILL, if that process is there."""

    async def close(self) -> None:
        """End every process, politely at first."""
