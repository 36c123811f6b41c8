"""The speed of learning beside the peers, with the same settings and no evaluation.

An update of SAC is one gradient step of the critics, the policy and the temperature, and there is
one for each step. Timing starts once learning is under way. Each peer gets its best thread count.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import peers
from benchmarks.harness import machine, scratch_run
from benchmarks.turns import Contestant, compare, in_turns
from rollcast.shared.protocol.status import Status

UNTIMED_UPDATES = 100


@dataclass(frozen=True)
class Row:
    recipe: str
    peers: tuple[str, ...]
    unit: str
    count: Callable[[Status], int]


def updates(status: Status) -> int:
    return min(status.updates.values())


ROWS = {
    "sac": Row(peers.PAPER_RECIPE, (peers.SB3, peers.SBX), "updates/s", updates),
    "ppo": Row("cartpole-ppo", (peers.SB3,), "steps/s", lambda status: status.env_steps),
}


def ours(row: Row, seconds: float) -> float:
    with scratch_run() as run:
        settings = {"eval.interval": 0, "checkpoint.interval": seconds}  # so that one is timed
        run.train(row.recipe, "--device=cpu", "--steps=1e9", settings=settings)
        started, before = run.when(lambda status: updates(status) >= UNTIMED_UPDATES)
        time.sleep(seconds)
        ended, after = run.when(lambda status: status.state == "running")
    return (row.count(after) - row.count(before)) / (ended - started)


def theirs(peer: str, row: Row, seconds: float) -> Contestant:
    make = peers.with_settings_of(row.recipe)
    threads = peers.best_threads(peer, make)
    return lambda _: peers.afresh(threads, peers.steps_a_second, peer, make, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()

    print(machine())
    for row in map(ROWS.__getitem__, options.row or ROWS):
        print(row.recipe)
        contestants = {peer: theirs(peer, row, options.seconds) for peer in row.peers}
        contestants["rollcast"] = lambda _, row=row: ours(row, options.seconds)
        results = in_turns(contestants, options.rounds, row.unit)
        for peer in row.peers:
            compare(results, "rollcast", peer)


if __name__ == "__main__":
    main()
