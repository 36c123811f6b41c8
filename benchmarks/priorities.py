"""Prioritised replay at two sizes: the time to sample a bundle and update it, and the memory."""

import argparse
import time

import numpy as np
import psutil

from benchmarks.harness import machine
from benchmarks.intake import POLICY
from benchmarks.turns import compare, in_turns
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.samplers import Priorities
from rollcast.shared.data.rows import End, row_dtype

BUNDLE = (8, 256)
EPISODE = 1_000  # rows
RAW_BYTES = 4 * (17 + 6 + 1) + 1  # an observation, an action, a reward and whether it ended


class Replay:
    """Full, with its priorities as a checkpoint leaves them."""

    def __init__(self, capacity: int) -> None:
        idle = psutil.Process().memory_info().rss
        self._random = np.random.default_rng(0)
        self._buffer = ReplayBuffer(POLICY, capacity)
        self._priorities = Priorities(self._buffer, alpha=0.6)
        rows = np.ones(EPISODE, row_dtype(POLICY))
        rows["step"], rows["end"][:-1], rows["end"][-1] = np.arange(EPISODE), End.NO, End.TRUNCATED
        for _ in range(capacity // EPISODE):
            self._buffer.append(rows)
        self._priorities.stored()
        self.microseconds(0)
        used = psutil.Process().memory_info().rss - idle
        print(f"{capacity:,}: {used / 1e6:,.0f} MB, {used / (capacity * RAW_BYTES):.2f} of the raw")

    def microseconds(self, _: int, bundles: int = 200) -> float:
        """For each batch."""
        started = time.perf_counter()
        for _ in range(bundles):
            rows, _ = self._priorities.sample(BUNDLE, 0.5, self._random)
            self._buffer.transitions(rows, gamma=0.99, n_step=1)
            self._priorities.update(rows, self._random.exponential(size=BUNDLE))
        return 1e6 * (time.perf_counter() - started) / (bundles * BUNDLE[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(machine())
    sizes = {"1 million": 1_000_000, "10 million": 10_000_000}
    contestants = {name: Replay(capacity).microseconds for name, capacity in sizes.items()}
    compare(in_turns(contestants, options.rounds, "µs a batch"), "10 million", "1 million")


if __name__ == "__main__":
    main()
