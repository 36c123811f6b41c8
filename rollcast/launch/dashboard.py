"""Keeps a dashboard going beside a run. Nothing that happens to it touches the run."""

import asyncio
import contextlib
import importlib.util
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from rollcast.access import Access
from rollcast.launch.display import Display
from rollcast.shared.errors import extra
from rollcast.shared.process import variables
from rollcast.shared.process.lifecycle import child_environment, describe_exit, die_with_parent

_FIRST_DELAY, _LONGEST_DELAY = 0.5, 60.0
_PARTING_SECONDS = 10.0  # in which it shows its pages how the run has ended
_LAST_WORDS = 300


class Dashboard:
    def __init__(self, address: str) -> None:
        """Its port and token are settled here, so that they stay through restarts."""
        with extra("ui", "--dashboard"):
            for module in ("fastapi", "uvicorn", "websockets"):
                if importlib.util.find_spec(module) is None:
                    raise ModuleNotFoundError(name=module)
        self._access, listener = Access.listen(address, "--dashboard")
        listener.close()
        self._keeper: asyncio.Task[None] | None = None

    def start(self, run_dir: Path, keys: Path | None, display: Display) -> None:
        display.say_even_if_quiet(f"The dashboard is at {self._access.url}")
        command = [sys.executable, "-P", "-m", "rollcast", "dashboard"]
        command += [f"--http={self._access.address}", *([f"--keys={keys}"] if keys else [])]
        self._keeper = asyncio.create_task(
            self._keep_alive([*command, str(run_dir.absolute())], display)
        )

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])

    async def _keep_alive(self, command: list[str], display: Display) -> None:
        delay = _FIRST_DELAY
        while True:
            try:
                ending = await _run(command, self._access.gate.token)
            except OSError as error:
                ending = f"cannot be started: {error.strerror}."
            display.note(f"The dashboard {ending} Restarting it.")
            await asyncio.sleep(delay)
            delay = min(2 * delay, _LONGEST_DELAY)


async def _run(command: list[str], token: str) -> str:
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=child_environment() | {variables.DASHBOARD_TOKEN: token},
        start_new_session=True,
        preexec_fn=partial(die_with_parent, signal.SIGKILL),
    )
    assert process.stderr
    said = b""
    try:
        while more := await process.stderr.read(4096):
            said = (said + more)[-_LAST_WORDS:]
        await process.wait()
    finally:
        for end in (process.terminate, process.kill):
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                end()
                await asyncio.wait_for(process.wait(), _PARTING_SECONDS)
    last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
    return f"{describe_exit(process.returncode or 0)}. {last_line}".strip()
