"""Trains with the default settings, and scores each final policy over 100 fresh episodes."""

import argparse
import time

from benchmarks.harness import machine, scratch_run
from rollcast.broker.storage.tables import read_rows

RUNS = {"Pendulum-v1": (20_000, (0, 1, 2)), "InvertedPendulum-v5": (50_000, (0, 1))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", choices=RUNS, action="append", help="default: all")
    parser.add_argument("--seed", type=int, action="append", help="default: each one's own")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()

    print(machine())
    for env in options.env or RUNS:
        steps, seeds = RUNS[env]
        for seed in options.seed or seeds:
            with scratch_run() as run:
                started = time.monotonic()
                flags = [f"--env={env}", f"--steps={steps}", f"--seed={seed}"]
                run.train(*flags, *(f"--set={each}" for each in options.set), settings={}).wait()
                seconds = time.monotonic() - started
                run.when(lambda status: status.state == "finished", patience=0)
                rows = read_rows(run.directory / "evaluations.csv")
                curve = " ".join(f"{float(row['mean_return']):.0f}" for row in rows)
                print(
                    f"{env}, seed {seed}, {steps:,} steps in {seconds:.0f} s: "
                    f"{run.score(100):.1f}\n"
                    f"  evaluations on the way: {curve}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
