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
_LAST_WORDS = 300


def access_to(address: str) -> Access:
    """Its port and token are settled here, so that they stay through restarts."""
    with extra("ui", "--dashboard"):
        for module in ("fastapi", "uvicorn", "websockets"):
            if importlib.util.find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
    access, listener = Access.listen(address, "--dashboard")
    listener.close()
    return access


async def keep_alive(access: Access, run_dir: Path, keys: Path | None, display: Display) -> None:
    command = [sys.executable, "-P", "-m", "rollcast", "dashboard", f"--http={access.address}"]
    command += [*([f"--keys={keys}"] if keys else []), str(run_dir.absolute())]
    delay = _FIRST_DELAY
    while True:
        try:
            ending = await _run(command, access.token)
        except OSError as error:
            ending = f"cannot be started: {error.strerror}."
        display.note(f"The dashboard {ending} Restarting it.")
        await asyncio.sleep(delay)
        delay = min(2 * delay, _LONGEST_DELAY)


async def _run(command: list[str], token: str | None) -> str:
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=child_environment() | {variables.DASHBOARD_TOKEN: token or ""},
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
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
    return f"{describe_exit(process.returncode or 0)}. {last_line}".strip()
