"""Times the worlds on one core, with random actions, from the actions to every observation."""

import argparse
import os
import statistics
import time

import numpy as np

from benchmarks.harness import machine
from rollcast.emulators.opening import open_batch
from rollcast.shared.config import layers
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.protocol.league import StageWeights

WORLDS = {"hide-and-seek": {}, "tanks": {"blue": 3, "red": 3}}
ROUNDS = 5


def rates(name: str, games: int, seconds: float) -> list[float]:
    """Game steps a second, new games included."""
    batch = open_batch(layers.resolve({"env.id": name, "env.kwargs": WORLDS[name]}), games)
    codec = ActionCodec(next(iter(batch.spec.policies.values())).action)
    random, slots, stage_weights = (
        np.random.default_rng(0),
        np.arange(batch.size),
        StageWeights(progress=0),
    )
    moves = [[(slots, codec.uniform(random, batch.size)[0])] for _ in range(101)]
    batch.reset(0, stage_weights)
    found = []
    for _ in range(ROUNDS):
        steps, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            batch.step(moves[steps % len(moves)], stage_weights)
            steps += 1
        found.append(steps * games / elapsed)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=64, help="in the batch")
    parser.add_argument("--seconds", type=float, default=3, help="for each round")
    options = parser.parse_args()

    print(machine())
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for name, arguments in WORLDS.items():
        own = rates(name, options.games, options.seconds)
        print(
            f"{name} {arguments}: {statistics.median(own):,.0f} game steps/s "
            f"({min(own):,.0f} to {max(own):,.0f})"
        )


if __name__ == "__main__":
    main()
