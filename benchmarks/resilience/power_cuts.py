"""Cuts the power to Pendulum runs at seeded moments, and continues each with the same command."""

import argparse
import contextlib
import random
import signal
import subprocess
import time
from typing import NamedTuple

import psutil

from benchmarks.harness import Run, machine, scratch_run
from benchmarks.resilience import audit
from benchmarks.resilience.disk import Disk
from rollcast.shared.storage.run_directory import RunDirectory

_PATIENCE = 300


class Loss(NamedTuple):
    steps: int
    seconds: float  # since the oldest of them was seen to be acknowledged
    slowest_sync: float
    checkpoints: int  # that were newer than any that is left


class Machine:
    """A host that runs one `rollcast train`, on a disk that keeps only what is synced."""

    def __init__(self, run: Run, *arguments: str, settings: dict[str, object]) -> None:
        self._run, self._arguments, self._settings = run, arguments, settings
        (root := run.scratch / "disk").mkdir()
        run.directory = root / "runs" / "run"
        self._directory, self._disk = RunDirectory(run.directory), Disk(root, run.scratch)
        run.variables = self._disk.variables
        self._seen: list[tuple[float, int]] = []  # acknowledged steps, with when
        self.steps = 0  # at the last boot

    def boot(self) -> None:
        self._seen.clear()
        self._run.processes.clear()
        audit.train(self._run, *self._arguments, settings=self._settings)

    def work(self, seconds: float, *, once_it_advances: bool) -> None:
        if once_it_advances:
            self._run.when(lambda status: status.env_steps > self.steps, 0.05, _PATIENCE)
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            if self._run.processes[0].poll() is not None:
                raise AssertionError(f"The run did not continue:\n{self._run.output()}")
            if (
                (live := self._directory.live_broker())
                and live.endpoint
                and (now := self._run.status())
            ):
                self._seen.append((time.monotonic(), now.env_steps))
            time.sleep(0.03)

    def cut_power(self, *, keeps_names: bool) -> Loss:
        """Raises AssertionError if what is left is not a whole beginning of what was stored."""
        cut_at = _kill_all_at_once(self._run.processes[0])
        checkpoints, slowest_sync = self._directory.checkpoints.paths(), self._disk.slowest_sync
        self._disk.cut(keeps_names=keeps_names)
        before, self.steps = self.steps, self._audited_steps()
        if self.steps < before:
            raise AssertionError(f"The run went back from {before} steps to {self.steps}.")
        lost = [(when, steps) for when, steps in self._seen if steps > self.steps]
        newest = max(self._directory.checkpoints.paths(), default=None)
        return Loss(
            steps=lost[-1][1] - self.steps if lost else 0,
            seconds=cut_at - lost[0][0] if lost else 0,
            slowest_sync=slowest_sync,
            checkpoints=sum(newest is None or path > newest for path in checkpoints),
        )

    def _audited_steps(self) -> int:
        status = self._run.status()
        if not (status and status.env_steps):
            return 0
        found = audit.audit(self._run.directory, self._run.counts)
        if (found.stored, found.doubled, found.missing) != (status.env_steps, 0, 0):
            raise AssertionError(f"{found}, of {status.env_steps} steps")
        return status.env_steps


def _kill_all_at_once(launcher: subprocess.Popen[bytes]) -> float:
    """Each is frozen first, so that none can notice another's death and save something."""
    cut_at, frozen = time.monotonic(), set[psutil.Process]()
    root = psutil.Process(launcher.pid)
    while fresh := {root, *root.children(recursive=True)} - frozen:
        cut_at = cut_at if frozen else time.monotonic()
        for process in fresh:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGSTOP)
        frozen |= fresh
    for process in frozen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    launcher.wait()
    while any(map(_is_alive, frozen)):
        time.sleep(0.01)
    return cut_at


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def losses_of_a_run(cuts: int, seed: int) -> list[Loss]:
    """Its first cut, and every fourth after that, may fall while it starts."""
    chance, losses = random.Random(seed), []
    with scratch_run() as run:
        settings = {"checkpoint.interval": 2, "eval.interval": 300, "eval.episodes": 1}
        host = Machine(run, "--steps=10000", "--actors=1", settings=dict(settings))
        for cut in range(cuts):
            host.boot()
            host.work(chance.uniform(0, 4), once_it_advances=cut % 4 != 0)
            losses.append(host.cut_power(keeps_names=chance.random() < 0.5))
        host.boot()
        host.work(0, once_it_advances=True)
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cuts", type=int, default=5, help="in each run")
    options = parser.parse_args()

    print(machine())
    losses = []
    for seed in range(options.runs):
        losses += losses_of_a_run(options.cuts, seed)
        print(
            f"seed {seed}: lost {[each.steps for each in losses[-options.cuts :]]} steps",
            flush=True,
        )
    worst = max(losses, key=lambda loss: loss.seconds - loss.slowest_sync)
    print(f"The run continued after each of {len(losses)} cuts, with no step doubled or skipped.")
    print(f"{sum(each.steps > 0 for each in losses)} lost steps. The worst: {worst}")
    print(f"The oldest lost step was {max(each.seconds for each in losses):.2f} s old.")
    print(f"{sum(each.checkpoints > 0 for each in losses)} lost a checkpoint that had its name.")


if __name__ == "__main__":
    main()
