"""Trains the `pendulum` recipe split, whole and in process, with the same settings and seeds."""

import argparse
import statistics
import time
from collections.abc import Callable

from benchmarks.harness import Run, machine, scratch_run
from rollcast.broker.storage.tables import read_rows

RECIPE = "pendulum"
SOLVED = -200


def split(run: Run, seed: int) -> None:
    run.train(RECIPE, f"--seed={seed}", settings={}).wait()


def whole(run: Run, seed: int) -> None:
    broker = run.start("broker", RECIPE, f"--seed={seed}", f"--run-dir={run.directory}")
    run.when(lambda status: True)
    for role in (["learner", "both"], ["actor"], ["actor", "--evaluate"]):
        run.start(*role, f"--broker={run.directory}")
    broker.wait()


def in_process(run: Run, seed: int) -> None:
    run.train(RECIPE, f"--seed={seed}", "--in-process", settings={}).wait()


PLACEMENTS = {"split": split, "whole": whole, "in-process": in_process}


def measure(place: Callable[[Run, int], None], seed: int) -> tuple[float, float, float]:
    """The best policy's return, the steps to the first good evaluation, and the seconds taken."""
    with scratch_run() as run:
        started = time.monotonic()
        place(run, seed)
        seconds = time.monotonic() - started
        run.when(lambda status: status.state == "finished", patience=0)
        rows = read_rows(run.directory / "evaluations.csv")
        good = (int(row["env_steps"]) for row in rows if float(row["mean_return"]) >= SOLVED)
        return run.score(100), min(good, default=float("inf")), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=PLACEMENTS, action="append", help="default: all")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()

    print(machine())
    for name in options.row or PLACEMENTS:
        runs = [measure(PLACEMENTS[name], seed) for seed in range(options.seeds)]
        for column, what in enumerate(("return", f"steps to {SOLVED}", "seconds")):
            values = [each[column] for each in runs]
            each = ", ".join(f"{value:,.1f}" for value in values)
            print(f"{name}, {what}: {each}; median {statistics.median(values):,.1f}", flush=True)


if __name__ == "__main__":
    main()
