"""Compares the CPU time that the training roles spend, with a viewer and with none."""

import argparse
import contextlib
import json
import statistics
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import psutil
from websockets.sync.client import connect

from benchmarks.harness import Run, machine, scratch_run
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.shared.records import HALVES

ROWS = {
    "pendulum": {},
    "tanks": {},
    "hillclimb-android": {"android.virtual": 4},
}
ON_SCREEN = 12  # tiles


@contextlib.contextmanager
def viewer(port: int) -> Iterator[list[str]]:
    """It does as the page does. Yields the ids of the pictures that have come."""
    pictures: list[str] = []
    leaving = threading.Event()

    def watch() -> None:
        with connect(f"ws://127.0.0.1:{port}/ws", proxy=None, max_size=None) as socket:
            while not leaving.is_set():
                update = json.loads(socket.recv())
                pictures.extend(tile["id"] for tile in update["shown"] if tile.get("picture"))
                wishes = [{"id": tile["id"]} for tile in update["listed"][:ON_SCREEN]]
                socket.send(json.dumps({"wishes": wishes}))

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
    work: float  # steps, or in real time, seconds


def spent(run: Run, is_realtime: bool) -> Use:
    status, cpu = run.status(), {True: 0.0, False: 0.0}
    assert status
    for member in status.members:
        role = psutil.Process(member.pid)
        simulators = [child for child in role.children() if "simulator" in str(child.cmdline())]
        cpu[member.role in HALVES] += sum(sum(p.cpu_times()[:2]) for p in (role, *simulators))
    return Use(cpu[True], cpu[False], time.monotonic() if is_realtime else status.env_steps)


def over(run: Run, seconds: float, is_realtime: bool) -> Use:
    before = spent(run, is_realtime)
    time.sleep(seconds)
    return Use(*np.subtract(spent(run, is_realtime), before))


def measure(recipe: str, port: int, rounds: int, seconds: float) -> None:
    with scratch_run() as run:
        flags = [recipe, "--steps=1e9", f"--dashboard=127.0.0.1:{port}"]
        run.train(*flags, settings={"eval.interval": 0} | ROWS[recipe])
        run.when(lambda status: status.updates["policy"] > 0)
        is_realtime = RunDirectory(run.directory).config().env.realtime
        with viewer(port):  # the first pictures import what draws them
            time.sleep(5)
        alone, watched, rates = [], [], []
        for _ in range(rounds):
            time.sleep(1)
            alone.append(over(run, seconds, is_realtime))
            with viewer(port) as pictures:
                time.sleep(1)
                pictures.clear()
                watched.append(over(run, seconds, is_realtime))
                rates.append(len(pictures) / len(set(pictures)) / seconds)

    def cost(windows: list[Use]) -> float:
        """Real-time learners work in bursts that are longer than a window, so they are averaged."""
        own = Use(*np.sum(windows, axis=0))
        learning = Use(*np.sum(alone + watched, axis=0)) if is_realtime else own
        return own.others / own.work + learning.learners / learning.work

    rises = [cost([b]) / cost([a]) - 1 for a, b in zip(alone, watched, strict=True)]
    print(
        f"{recipe}: {cost(alone) * 1e3:.3f} ms a {'second' if is_realtime else 'step'} alone, "
        f"{cost(watched) * 1e3:.3f} watched: {cost(watched) / cost(alone) - 1:+.1%}, "
        f"with a standard error of {statistics.stdev(rises) / rounds**0.5:.1%}; "
        f"{statistics.fmean(rates):.2f} pictures a second for each tile",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="default: all")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=6, help="of each window")
    parser.add_argument("--port", type=int, default=8091)
    options = parser.parse_args()
    print(machine())
    for recipe in options.row or ROWS:
        measure(recipe, options.port, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
