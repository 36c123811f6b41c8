"""Trains on a board game with only the environment named, and plays the final policy."""

import argparse
import json
import subprocess
import time

from benchmarks.harness import COMMAND, machine, scratch_run
from rollcast.reporting.summary import of_matchups
from rollcast.shared.protocol.league import Matchup

GAMES = {"tictactoe": "classic/tictactoe-v3", "connect-four": "classic/connect_four-v3"}


def measure(env: str, seed: int) -> None:
    with scratch_run() as run:
        started = time.monotonic()
        if run.train(f"--env={env}", f"--seed={seed}", settings={}).wait():
            raise SystemExit(run.output())
        seconds, status = time.monotonic() - started, run.status()
        assert status
        print(f"{env}, seed {seed}: {status.env_steps:,} steps in {seconds:.0f} s")
        half_way = f"player@{status.steps // 2 + status.steps // 100}"
        options = ["--against=random", f"--against={half_way}", "--episodes=1000", "--json"]
        score = json.loads(subprocess.check_output([*COMMAND, "eval", run.directory, *options]))
        print(of_matchups([Matchup(**each) for each in score["matchups"]]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=GAMES, action="append")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(machine())
    for game in options.game or GAMES:
        measure(GAMES[game], options.seed)


if __name__ == "__main__":
    main()
