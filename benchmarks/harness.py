"""Starts rollcast's real commands for a benchmark, and watches their run."""

import asyncio
import contextlib
import ctypes
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rollcast import control
from rollcast.shared.errors import RollcastError
from rollcast.shared.protocol.status import Status

COMMAND = [sys.executable, "-m", "rollcast"]
ENVS = Path(__file__).with_name("envs.py")
_PR_SET_PDEATHSIG = 1


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {len(os.sched_getaffinity(0))} cores"


def end_with_parent() -> None:
    """Have Linux send this process SIGTERM when its parent dies, even of SIGKILL."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


class Run:
    def __init__(self, directory: Path) -> None:
        self.directory, self.scratch = directory, directory.parent
        self.counts = self.scratch / "counts"  # for an environment that numbers its steps
        self.is_kept = False
        self.variables: dict[str, str] = {}
        self.processes: list[subprocess.Popen[bytes]] = []

    def start(self, *arguments: str, inside: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        command, variables = [*inside, *COMMAND, *arguments], os.environ | self.variables
        with (self.scratch / "output.log").open("ab") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=variables)
        self.processes.append(process)
        return process

    def train(self, *arguments: str, settings: dict[str, object]) -> subprocess.Popen[bytes]:
        sets = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        return self.start("train", f"--run-dir={self.directory}", *arguments, *sets)

    def status(self) -> Status | None:
        try:
            return asyncio.run(control.status(self.directory, None, None))
        except RollcastError:
            return None

    def output(self) -> str:
        return (self.scratch / "output.log").read_text()[-3000:]

    def when(
        self, holds: Callable[[Status], bool], every: float = 0.5, patience: float = 1800
    ) -> tuple[float, Status]:
        """The time and the status at the first look at which `holds` is true."""
        give_up = time.monotonic() + patience
        while not ((status := self.status()) and holds(status)):
            if time.monotonic() > give_up or self.processes[0].poll():
                raise RuntimeError(f"The run did not get there:\n{self.output()}")
            time.sleep(every)
        return time.monotonic(), status

    def score(self, episodes: int) -> float:
        options = [f"--episodes={episodes}", "--json"]
        output = subprocess.check_output([*COMMAND, "eval", str(self.directory), *options])
        return float(json.loads(output)["mean_return"])


@contextlib.contextmanager
def scratch_run() -> Iterator[Run]:
    """If anything is raised, its folder is kept."""
    run = Run(Path(tempfile.mkdtemp(prefix="rollcast-benchmark-"), "run"))
    try:
        yield run
    except Exception as error:
        error.add_note(f"The run and its output are kept in {run.scratch}.")
        run.is_kept = True
        raise
    finally:
        for process in run.processes:
            process.terminate()
        for process in run.processes:
            process.wait()
        if not run.is_kept:
            shutil.rmtree(run.scratch, ignore_errors=True)
