"""Trains the recipes for several agents, and plays the games that docs/benchmarks.md reports."""

import argparse
import json
import math
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.harness import COMMAND, machine

BOTS = ("static", "easy", "medium", "hard")


def play(source: str | Path, *flags: str) -> dict:
    """200 games, on a seed that no training has."""
    command = [*COMMAND, "eval", str(source), "--episodes=200", "--seed=1000", "--json", *flags]
    return json.loads(subprocess.check_output(command))["policies"]


def wins(score: dict) -> str:
    low, high = score["win_rate_interval"]
    return f"wins {score['win_rate']:.1%} ({low:.1%} to {high:.1%}), {score['draws']} draws"


def mean_by_game(values: list[float], scale: float = 1) -> str:
    """With its standard error. A game's agents are not independent, so they count as one."""
    size = len(values) // 200
    games = [scale * statistics.fmean(values[n : n + size]) for n in range(0, len(values), size)]
    return f"{statistics.fmean(games):.2f} ± {statistics.stdev(games) / math.sqrt(200):.2f}"


def bots(_: Path) -> None:
    players = ["random", *(f"rollcast.baselines:{name.title()}Tank" for name in BOTS[1:])]
    for player, stage in zip(players, ("easy", *BOTS), strict=False):
        score = play("tanks", f"--play=blue={player}", f"--stage={stage}")["blue"]
        print(f"{player} against {stage}: {wins(score)}", flush=True)


def tanks(run: Path) -> None:
    for stage in BOTS[1:]:
        print(f"against {stage}: {wins(play(run, f'--stage={stage}')['blue'])}", flush=True)


def hide_and_seek(run: Path) -> None:
    for random in (["seeker", "hider"], ["hider"], []):
        hiders = play(run, *(f"--play={side}=random" for side in random))["hider"]
        print(
            f"random {' and '.join(random) or 'nobody'}: {hiders['info']['caught']:.1%} caught, "
            f"surviving {mean_by_game(hiders['lengths'], 1 / 12)} s",
            flush=True,
        )


def spread(run: Path) -> None:
    for player in ("random", "agent"):
        returns = play(run, f"--play=agent={player}")["agent"]["returns"]
        print(f"{player}: return {mean_by_game(returns)}", flush=True)


ROWS = {
    "bots": bots,
    "tanks": tanks,
    "tanks-ppo": tanks,
    "hide-and-seek": hide_and_seek,
    "spread": spread,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="default: all")
    parser.add_argument("--keep", type=Path, default=Path("runs"), help="where the runs go")
    options = parser.parse_args()

    print(machine())
    for row in options.row or ROWS:
        run, started = options.keep / row, time.monotonic()
        if row != "bots":
            command = [*COMMAND, "train", row, f"--run-dir={run}"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"{row}: trained in {(time.monotonic() - started) / 60:.1f} minutes", flush=True)
        ROWS[row](run)


if __name__ == "__main__":
    main()
