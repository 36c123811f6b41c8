"""Compares the CPU time that the training roles spend on a step, with a viewer and with none."""

import argparse
import contextlib
import json
import statistics
import threading
import time
from collections.abc import Iterator

import psutil
from websockets.sync.client import connect

from benchmarks.harness import Run, machine, scratch_run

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


def spent(run: Run) -> tuple[float, int]:
    """CPU seconds of the roles and their simulators, and steps. Devices and adb are no roles."""
    status = run.status()
    assert status
    roles = [psutil.Process(member.pid) for member in status.members]
    children = [child for role in roles for child in role.children()]
    simulators = [child for child in children if "simulator" in " ".join(child.cmdline())]
    return sum(sum(each.cpu_times()[:2]) for each in roles + simulators), status.env_steps


def over(run: Run, seconds: float) -> tuple[float, int]:
    cpu, steps = spent(run)
    time.sleep(seconds)
    later_cpu, later_steps = spent(run)
    return later_cpu - cpu, later_steps - steps


def measure(recipe: str, port: int, rounds: int, seconds: float) -> None:
    with scratch_run() as run:
        flags = [recipe, "--steps=1e9", f"--dashboard=127.0.0.1:{port}"]
        run.train(*flags, settings={"eval.interval": 0} | ROWS[recipe])
        run.when(lambda status: status.updates["policy"] > 0)
        with viewer(port):  # the first pictures import what draws them
            time.sleep(5)
        alone, watched, rates = [], [], []
        for _ in range(rounds):
            time.sleep(1)
            alone.append(over(run, seconds))
            with viewer(port) as pictures:
                time.sleep(1)
                pictures.clear()
                watched.append(over(run, seconds))
                rates.append(len(pictures) / len(set(pictures)) / seconds)

    def per_step(windows: list[tuple[float, int]]) -> float:
        return sum(cpu for cpu, _ in windows) / sum(steps for _, steps in windows)

    rises = [per_step([b]) / per_step([a]) - 1 for a, b in zip(alone, watched, strict=True)]
    print(
        f"{recipe}: {per_step(alone) * 1e3:.3f} ms a step alone, {per_step(watched) * 1e3:.3f} "
        f"watched: {per_step(watched) / per_step(alone) - 1:+.1%}, with a standard error of "
        f"{statistics.stdev(rises) / rounds**0.5:.1%}; "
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
