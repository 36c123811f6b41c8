"""From `rollcast train` to its first update, against a Python that only imports torch."""

import argparse
import subprocess
import sys
import time

from benchmarks.harness import COMMAND, machine, scratch_run
from benchmarks.turns import compare, in_turns


def seconds_of(*command: str) -> float:
    started = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def first_update(_: int) -> float:
    """It is seen when the first bundle's are reported, after the warm-up's 1,000 steps."""
    with scratch_run() as run:
        started = time.monotonic()
        run.train("pendulum", "--device=cpu", settings={})
        return run.when(lambda status: any(status.updates.values()), every=0.05)[0] - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(machine())
    contestants = {
        "import torch": lambda _: seconds_of(sys.executable, "-c", "import os, torch; os._exit(0)"),
        "the first update": first_update,
        "--help": lambda _: seconds_of(*COMMAND, "--help"),
    }
    compare(in_turns(contestants, options.rounds, "s"), "the first update", "import torch")


if __name__ == "__main__":
    main()
