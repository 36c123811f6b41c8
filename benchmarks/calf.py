"""Trains the CALF recipes, and plays the trials that docs/benchmarks.md reports."""

import argparse
import csv
import json
import math
import statistics
import subprocess
from pathlib import Path

from benchmarks.harness import COMMAND, machine

SEEDS = range(5)
CHECKPOINTS = {"early": 2_000, "middle": 6_000, "late": 30_000}  # steps
UNSHIELDED = '--set=calf.nominal=""'


def train(recipe: str, run: Path, *flags: str) -> None:
    command = [*COMMAND, "train", recipe, f"--run-dir={run}", "--set=eval.interval=0", *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def play(run: Path, episodes: int, *flags: str) -> dict:
    """Every player gets the same starts, which no training has had."""
    options = [f"--episodes={episodes}", "--seed=1000", "--json", *flags]
    return json.loads(subprocess.check_output([*COMMAND, "eval", str(run), *options]))


def nominal_of(run: Path) -> str:
    return "--scripted=" + json.loads((run / "config.json").read_text())["calf"]["nominal"]


def goals_in_training(run: Path) -> str:
    with (run / "episodes.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["ending"] != "interrupted"]
    return f"{sum(float(row['info.is_success']) > 0 for row in rows)} of {len(rows)}"


def goals(score: dict) -> int:
    return round(score["info"]["is_success"] * score["games"])


def point_mass(folder: Path) -> None:
    for seed in SEEDS:
        shielded, bare = (folder / f"point-mass-{name}-{seed}" for name in ("calf", "td3"))
        train("calf-point-mass", shielded, f"--seed={seed}")
        train("calf-point-mass", bare, f"--seed={seed}", UNSHIELDED)
        ours, pd = (play(shielded, 200, *f)["mean_return"] for f in ((), [nominal_of(shielded)]))
        print(
            f"seed {seed}: at the goal in training, shielded {goals_in_training(shielded)}, "
            f"bare {goals_in_training(bare)}; return {ours:.2f}, PD {pd:.2f}, "
            f"better by {1 - ours / pd:.1%}",
            flush=True,
        )


def pendulum(folder: Path) -> None:
    run = folder / "pendulum"
    if run.exists():
        raise SystemExit(f"{run} has left its early checkpoints behind. Remove it, or use --keep.")
    for name, steps in CHECKPOINTS.items():
        train("calf-pendulum", run, f"--steps={steps}")
        scores = {"shielded": play(run, 30), "bare": play(run, 30, "--bare")}
        told = (f"{n} {goals(s)} of 30, return {s['mean_return']:.1f}" for n, s in scores.items())
        print(f"{name}: {'; '.join(told)}", flush=True)
    print(f"at the goal in training: {goals_in_training(run)}")
    print(f"nominal, in those 30: return {play(run, 30, nominal_of(run))['mean_return']:.1f}")
    ours, nominal = play(run, 500), play(run, 500, nominal_of(run))
    gains = [a - b for a, b in zip(ours["returns"], nominal["returns"], strict=True)]
    print(
        f"in 500: shielded {ours['mean_return']:.1f} with {goals(ours)} at the goal and "
        f"{ours['info']['shield.certified']:.1%} of steps certified, "
        f"nominal {nominal['mean_return']:.1f}, a gain of {statistics.fmean(gains):.2f} "
        f"± {statistics.stdev(gains) / math.sqrt(len(gains)):.2f}"
    )


ROWS = {"point-mass": point_mass, "pendulum": pendulum}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="default: all")
    parser.add_argument("--keep", type=Path, default=Path("runs"), help="where the runs go")
    options = parser.parse_args()
    print(machine())
    for row in options.row or ROWS:
        ROWS[row](options.keep)


if __name__ == "__main__":
    main()
