"""Compares the CPU time that the training roles spend, with a viewer and with none."""

import argparse
import contextlib
import json
import os
import secrets
import statistics
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import psutil
from websockets.sync.client import connect

from benchmarks.harness import Run, machine, scratch_run
from rollcast.shared.records import PARTS
from rollcast.shared.storage.run_directory import RunDirectory

ROWS = {
    "pendulum": {},
    "tanks": {},
    "hillclimb-android": {"android.virtual": 4},
}
ON_SCREEN = 12  # tiles
TOKEN = os.environ.setdefault("ROLLCAST_DASHBOARD_TOKEN", secrets.token_urlsafe())


@contextlib.contextmanager
def viewer(port: int) -> Iterator[list[str]]:
    """It does as the page does. Yields the ids of the pictures that have come."""
    pictures: list[str] = []
    leaving = threading.Event()

    def watch() -> None:
        with connect(
            f"ws://127.0.0.1:{port}/ws?token={TOKEN}", proxy=None, max_size=None
        ) as socket:
            while not leaving.is_set():
                update = json.loads(socket.recv())
                pictures.extend(tile["id"] for tile in update["shown"] if tile.get("picture"))
                subscriptions = [{"id": tile["id"]} for tile in update["listed"][:ON_SCREEN]]
                socket.send(json.dumps({"wishes": subscriptions}))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield pictures
    finally:
        leaving.set()
        thread.join()


class Use(NamedTuple):
    """CPU seconds, of the roles and their simulators. Devices and adb are no roles."""

    learners: float
    others: float
    steps: float
    seconds: float

    @classmethod
    def of(cls, windows: list[Self]) -> Self:
        return cls(*np.sum(windows, axis=0))


def per_step(use: Use) -> float:
    return (use.others + use.learners) / use.steps


def per_learning(use: Use) -> float:
    """The learners do nothing for a viewer, so their time cancels the machine's changes of speed.

    It is a lower bound: whatever they lose to a viewer through the caches is cancelled too.
    """
    return (use.others + use.learners) / use.learners


def per_second(use: Use, whole: Use) -> float:
    """Real-time learners work in bursts that are longer than a window, so they are averaged."""
    return use.others / use.seconds + whole.learners / whole.seconds


def pace(use: Use) -> float:
    """On full cores, a viewer costs steps rather than CPU time."""
    return use.steps / use.seconds


def spent(run: Run) -> Use:
    status, cpu = run.status(), {True: 0.0, False: 0.0}
    assert status
    for member in status.members:
        role = psutil.Process(member.pid)
        children = role.children(recursive=True)
        simulators = [child for child in children if "simulator" in str(child.cmdline())]
        cpu[member.role in PARTS] += sum(sum(p.cpu_times()[:2]) for p in (role, *simulators))
    return Use(cpu[True], cpu[False], status.env_steps, time.monotonic())


def over(run: Run, seconds: float) -> Use:
    before = spent(run)
    time.sleep(seconds)
    return Use(*np.subtract(spent(run), before))


def measure(recipe: str, port: int, rounds: int, seconds: float) -> None:
    with scratch_run() as run:
        flags = [recipe, "--steps=1e9", f"--dashboard=127.0.0.1:{port}"]
        run.train(*flags, settings={"eval.interval": 0} | ROWS[recipe])
        run.when(lambda status: min(status.updates.values(), default=0) > 0)
        is_realtime = RunDirectory(run.directory).config().env.realtime
        with viewer(port):  # the first pictures import what draws them
            time.sleep(5)
        alone, watched, rates = [], [], []
        for window in range(2 * rounds):
            if window % 4 in (0, 3):  # each goes first in every other pair, which cancels a drift
                time.sleep(1)
                alone.append(over(run, seconds))
                continue
            with viewer(port) as pictures:
                time.sleep(1)
                pictures.clear()
                watched.append(over(run, seconds))
                rates.append(len(pictures) / len(set(pictures)) / seconds)

    ways = {"CPU time by the step": per_step, "by the learners' time": per_learning}
    if is_realtime:
        ways = {"CPU time by the second": partial(per_second, whole=Use.of(alone + watched))}
    ways["steps a second"] = pace
    print(f"{recipe}: {statistics.fmean(rates):.2f} pictures a second for each tile")
    for name, cost in ways.items():
        rises = [cost(b) / cost(a) - 1 for a, b in zip(alone, watched, strict=True)]
        rise = cost(Use.of(watched)) / cost(Use.of(alone)) - 1
        error = statistics.stdev(rises) / rounds**0.5
        print(f"  {name}: {rise:+.1%}, with a standard error of {error:.1%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="default: all")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=6, help="of each window")
    parser.add_argument("--port", type=int, default=8091)
    options = parser.parse_args()
    print(machine())
    for recipe in options.row or ROWS:
        measure(recipe, options.port, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
