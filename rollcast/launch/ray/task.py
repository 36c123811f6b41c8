"""Runs a role once on a Ray node. Ray runs it again if the role or the node dies."""

import asyncio
import os
import signal
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from rollcast.launch.fork_spawner import ForkSpawner

_RELAY_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_MAX_LINES = 1_000  # in one piece of news
_MAX_NEWS = 10_000
_THREADS = "OMP_NUM_THREADS"


class RoleDied(Exception):
    """Has Ray retry the task."""


@dataclass(frozen=True)
class News:
    """Of one role, for the launcher."""

    name: str
    started: tuple[str, int] | None = None  # its host and pid
    lines: list[str] = field(default_factory=list)
    code: int | None = None
    is_last: bool = False  # Ray will not run the task again


class Mailbox:
    """A Ray actor between the tasks and the launcher.

    Roles are dismissed through it, since the interrupt of a cancelled task can be lost.
    """

    def __init__(self) -> None:
        self._news: asyncio.Queue[News] = asyncio.Queue(_MAX_NEWS)
        self._dismissed: set[str] = set()

    async def post(self, news: News) -> bool:
        """Says whether that role is dismissed."""
        if news.started or news.lines or news.code is not None:
            await self._news.put(news)
        if news.is_last:
            self._dismissed.discard(news.name)
        return news.name in self._dismissed

    async def collect(self) -> News:
        return await self._news.get()

    async def dismiss(self, name: str) -> None:
        self._dismissed.add(name)


def run_role(name: str, arguments: list[str], key_files: dict[str, bytes], mailbox: Any) -> None:
    # Ray sets this to a task's CPUs, or 1, where nobody else has. Only the node's own is a wish.
    if _THREADS not in psutil.Process(os.getppid()).environ():
        os.environ.pop(_THREADS, None)
    with tempfile.TemporaryDirectory(prefix="rollcast-keys-") as folder:
        for file, contents in key_files.items():
            Path(folder, file).write_bytes(contents)
        asyncio.run(_live(name, [*arguments, f"--keys={folder}"], mailbox))


async def _live(name: str, arguments: list[str], mailbox: Any) -> None:
    # The fork server ends the role in good order however this worker goes.
    spawner = ForkSpawner([])
    lines: list[str] = []
    is_announced = is_dismissed = False
    try:
        process = spawner.spawn(name, arguments, lines.append)
        while lines or not process.exit_code.done():
            await asyncio.wait([process.exit_code], timeout=_RELAY_SECONDS)
            started = (process.host, process.pid) if process.pid and not is_announced else None
            is_announced |= bool(started)
            news = News(name, started, lines[-_MAX_LINES:])
            lines.clear()
            if is_dismissed := await mailbox.post.remote(news):
                spawner.signal(name, signal.SIGTERM)
    finally:
        await spawner.close()
    if (code := process.exit_code.result()) and not is_dismissed:
        await mailbox.post.remote(News(name, code=code))
        await asyncio.sleep(_RETRY_SECONDS)
        raise RoleDied(name)
