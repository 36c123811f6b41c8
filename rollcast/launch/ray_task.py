"""One life of a role on a Ray node. Ray runs it again if the role or the node dies."""

import asyncio
import contextlib
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ray.util.queue import Full, Queue

from rollcast.launch.fork_spawner import ForkSpawner
from rollcast.launch.spawner import Process

_RELAY_SECONDS = 0.2
_RETRY_SECONDS = 1.0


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


def run_role(name: str, arguments: list[str], key_files: dict[str, bytes], news: Queue) -> None:
    with tempfile.TemporaryDirectory(prefix="rollcast-keys-") as folder:
        for file, contents in key_files.items():
            Path(folder, file).write_bytes(contents)
        asyncio.run(_live(name, [*arguments, f"--keys={folder}"], news))


async def _live(name: str, arguments: list[str], news: Queue) -> None:
    # The fork server ends the role in good order however this worker goes.
    spawner = ForkSpawner([])
    lines: list[str] = []
    try:
        process = spawner.spawn(name, arguments, lines.append)
        await _relay(name, process, lines, news)
    finally:
        await spawner.close()
    if code := process.exit_code.result():
        news.put(News(name, code=code))
        await asyncio.sleep(_RETRY_SECONDS)
        raise RoleDied(name)


async def _relay(name: str, process: Process, lines: list[str], news: Queue) -> None:
    is_announced = False
    while not process.exit_code.done():
        await asyncio.wait([process.exit_code], timeout=_RELAY_SECONDS)
        if process.pid and not is_announced:
            news.put(News(name, started=(process.host, process.pid)))
            is_announced = True
        if lines:
            with contextlib.suppress(Full):  # output is not worth holding up the role for
                news.put_nowait(News(name, lines=lines[:]))
            lines.clear()
