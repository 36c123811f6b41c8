"""Trains recipes and defaults, and scores each run's best policy over 100 fresh episodes."""

import argparse
import shutil
import statistics
import time
from pathlib import Path

from benchmarks.harness import machine, scratch_run
from rollcast.broker.storage.tables import read_rows

# The arguments of `rollcast train`, and the number of seeds.
ROWS = {
    "pendulum": ("pendulum", 1),
    "pendulum-td3": ("pendulum-td3", 3),
    "cartpole-ppo": ("cartpole-ppo", 3),
    "pendulum-ppo": ("pendulum-ppo", 3),
    "cartpole-sac": ("cartpole-sac", 3),
    "lunarlander": ("lunarlander", 1),
    "default-sac": ("--env=Pendulum-v1", 3),
    "default-sac-units": ("--env=benchmarks.envs:pendulum_in_other_units", 1),
    "default-sac-mujoco": ("--env=InvertedPendulum-v5 --steps=50000", 2),
    "default-td3": ("--env=Pendulum-v1 --algo=td3", 3),
    "default-ppo": ("--env=CartPole-v1 --algo=ppo --steps=100000", 3),
    "default-discrete-sac": ("--env=CartPole-v1 --algo=sac --steps=50000", 3),
}


def score(arguments: list[str], keep: Path | None) -> float:
    with scratch_run() as run:
        started = time.monotonic()
        run.train(*arguments, settings={}).wait()
        seconds = time.monotonic() - started
        run.when(lambda status: status.state == "finished", patience=0)
        rows = read_rows(run.directory / "evaluations.csv")
        curve = " ".join(f"{float(row['mean_return']):.0f}" for row in rows)
        final = run.score(100)
        print(f"{' '.join(arguments)}, in {seconds:.0f} s: {final:.1f}", flush=True)
        print(f"  evaluations on the way: {curve}")
        if keep:
            shutil.copytree(run.directory, keep)
    return final


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="default: all")
    parser.add_argument("--seed", type=int, action="append", help="default: each row's own")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--keep", type=Path, help="a folder to copy the runs into")
    options = parser.parse_args()

    print(machine())
    for row in options.row or ROWS:
        command, seeds = ROWS[row]
        arguments = [*command.split(), *(f"--set={each}" for each in options.set)]
        scores = [
            score([*arguments, f"--seed={seed}"], options.keep and options.keep / f"{row}-{seed}")
            for seed in options.seed or range(seeds)
        ]
        print(f"{row}: median {statistics.median(scores):.1f}")


if __name__ == "__main__":
    main()
