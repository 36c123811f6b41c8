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
from rollcast.broker.broker import SYNC_SECONDS
from rollcast.broker.monitoring.reports import stored_status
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
        give_up = time.monotonic() + _PATIENCE
        while once_it_advances and self._look() <= self.steps:
            if time.monotonic() > give_up:
                raise AssertionError(f"The run does not advance:\n{self._run.output()}")
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._look()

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

    def _look(self) -> int:
        """The acknowledged steps, or 0 while there is no broker."""
        time.sleep(0.03)
        if self._run.processes[0].poll() is not None:
            raise AssertionError(f"The run did not continue:\n{self._run.output()}")
        live = self._directory.live_broker()
        if not (live and live.endpoint and (status := self._run.status())):
            return 0
        self._seen.append((time.monotonic(), status.env_steps))
        return status.env_steps

    def _audited_steps(self) -> int:
        if not self._directory.holds_run:
            return 0
        steps = stored_status(self._directory).env_steps
        if steps:
            is_full = steps > self._directory.config().replay.capacity // 2
            audit.require_whole(self._run, steps, is_full=is_full)
        return steps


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
    """Its first cut, and every fifth after that, may fall while it starts.

    Steps are quick, and in every other run replay is small, so that the log is often trimmed.
    """
    chance, losses = random.Random(seed), []
    with scratch_run() as run:
        settings = {"checkpoint.interval": 2, "eval.interval": 1_000, "eval.episodes": 1}
        settings |= {"replay.capacity": 2_000 if seed % 2 else 400_000, "algo.warmup_steps": 500}
        flags = "--steps=190000", "--actors=1", "--set=algo.updates_per_step=0.1"
        host = Machine(run, *flags, settings=dict(settings))
        for cut in range(cuts):
            host.boot()
            is_early = cut % 5 == 0
            host.work(chance.uniform(0, 8 if is_early else 3), once_it_advances=not is_early)
            losses.append(host.cut_power(keeps_names=chance.random() < 0.5))
        host.boot()
        host.work(0, once_it_advances=True)
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--cuts", type=int, default=10, help="in each run")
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
    if worst.seconds > SYNC_SECONDS + worst.slowest_sync:
        raise SystemExit("That is more than docs/reference/guarantees.md allows.")


if __name__ == "__main__":
    main()
