"""The speed of learning beside the peers, with the same settings and no evaluation.

An update of SAC is one gradient step of the critics, the policy and the temperature, and there is
one for each step. Timing starts once learning is under way. Each peer gets its best thread count.
"""

import argparse
import subprocess
import time
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.harness import machine, scratch_run
from benchmarks.turns import Contestant, compare, in_turns
from rollcast.shared.config.algo_settings import PpoSettings
from rollcast.shared.config.layers import Layer

UNTIMED_UPDATES = 100


@dataclass(frozen=True)
class Row:
    recipe: str
    peers: tuple[str, ...]
    settings: Layer = field(default_factory=dict)
    is_in_steps: bool = False  # though it is rollcast's updates that are counted
    has_large_layers: bool = False  # so it is timed in bfloat16 too

    @cached_property
    def updates_per_step(self) -> float:
        algo = peers.config_of(self.recipe, self.settings).algo
        if isinstance(algo, PpoSettings):
            return algo.epochs / algo.batch_size
        return algo.updates_per_step


LARGE_BATCHES = {
    "actors.envs": 512,
    "algo.rollout_steps": 16_384,
    "algo.batch_size": 4_096,
    "algo.epochs": 2,
}
NATURE_DQN: dict[str, Any] = {
    "algo.name": "dqn",
    "algo.cnn": "nature",
    "algo.hidden": [512],
    "algo.batch_size": 32,
    "algo.updates_per_step": 0.25,
    "algo.warmup_steps": 500,
    "replay.capacity": 20_000,
}

ROWS = {
    "sac": Row(peers.PAPER_RECIPE, (peers.SB3, peers.SBX), has_large_layers=True),
    "ppo": Row("cartpole-ppo", (peers.SB3,), is_in_steps=True),
    "ppo-large": Row("cartpole-ppo", (peers.SB3,), LARGE_BATCHES, is_in_steps=True),
    "pixels": Row("atari", (peers.SB3,), NATURE_DQN, has_large_layers=True),
}

_SAMPLE_FACTORY = Path(__file__).with_name("sample_factory_peer.py")
_SAMPLE_FACTORY_LAYOUTS = [
    f"--num_workers={workers} --num_envs_per_worker={splits} --worker_num_splits={splits} "
    f"--serial_mode={is_serial} --async_rl={not is_serial}".split()
    for workers, splits, is_serial in ((1, 1, True), (1, 1, False), (1, 2, False), (2, 1, False))
]


def ours(row: Row, seconds: float, *, bfloat16: bool) -> float:
    settings = row.settings | {"algo.bfloat16": bfloat16, "eval.interval": 0}
    with scratch_run() as run:
        settings["checkpoint.interval"] = seconds  # so that one is timed
        run.train(row.recipe, "--device=cpu", "--steps=1e9", settings=settings)
        started, before = run.when(
            lambda status: min(status.updates.values(), default=0) >= UNTIMED_UPDATES
        )
        time.sleep(seconds)
        ended, after = run.when(lambda status: status.state == "running")
    rate = (min(after.updates.values()) - min(before.updates.values())) / (ended - started)
    return rate / row.updates_per_step if row.is_in_steps else rate


def theirs(peer: str, row: Row, seconds: float, *, has_array_envs: bool = True) -> Contestant:
    make = peers.with_settings_of(
        row.recipe, row.settings, group=peers.GROUP, has_array_envs=has_array_envs
    )
    threads, share = peers.best_threads(peer, make), 1 if row.is_in_steps else row.updates_per_step
    return lambda _: share * peers.afresh(threads, peers.steps_a_second, peer, make, seconds)


def sample_factory(python: str, seconds: float) -> Contestant:
    """With the best of a few layouts of its processes."""

    def rate(layout: list[str], seconds: float) -> float:
        command = [python, _SAMPLE_FACTORY, str(round(seconds)), *layout]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        found = float(done.stdout.split()[-1])
        print(f"  Sample Factory, {' '.join(layout)}: {found:,.0f}")
        return found

    best = max(_SAMPLE_FACTORY_LAYOUTS, key=partial(rate, seconds=4))
    return lambda _: rate(best, seconds)


def has_bfloat16() -> bool:
    import torch  # not in a peer's process, which must first set its threads

    from rollcast.shared.networks import arithmetic

    return arithmetic.has_bfloat16(torch.device("cpu"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--sample-factory", metavar="PYTHON", help="an interpreter that has it")
    options = parser.parse_args()

    print(machine())
    for name in options.row or ROWS:
        print(name)
        row, seconds = ROWS[name], options.seconds
        rivals = {peer: theirs(peer, row, seconds) for peer in row.peers}
        if name == "ppo-large":
            in_turn = theirs(peers.SB3, row, seconds, has_array_envs=False)
            rivals[f"{peers.SB3}, make_vec_env"] = in_turn
            if options.sample_factory:
                rivals["Sample Factory"] = sample_factory(options.sample_factory, seconds)
        own: dict[str, Contestant] = {
            "rollcast": lambda _, r=row, s=seconds: ours(r, s, bfloat16=False)
        }
        if row.has_large_layers and has_bfloat16():
            own["rollcast in bfloat16"] = lambda _, r=row, s=seconds: ours(r, s, bfloat16=True)
        unit = "steps/s" if row.is_in_steps else "updates/s"
        results = in_turns(rivals | own, options.rounds, unit)
        for above in own:
            for below in rivals:
                compare(results, above, below)


if __name__ == "__main__":
    main()
