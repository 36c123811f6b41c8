"""What the split costs in samples: SAC's return on HalfCheetah-v5, beside Stable-Baselines3's.

Both have the settings of the `halfcheetah` recipe. Nothing is timed, so the peer's runs go on
beside ours. It takes an hour.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import peers
from benchmarks.harness import machine, scratch_run
from benchmarks.turns import in_turns

RECIPE, STEPS, EPISODES = "halfcheetah", 50_000, 10
SCALING = {"algo.normalize_observations": True, "algo.reward_scale": "auto"}


def theirs(make: peers.Maker, seed: int) -> float:
    import torch
    from stable_baselines3.common.evaluation import evaluate_policy

    torch.set_num_threads(1)
    model = make(peers.SB3, seed).learn(STEPS)
    return float(evaluate_policy(model, model.get_env(), EPISODES)[0])


def ours(seed: int, *, scales: bool) -> float:
    with scratch_run() as run:
        flags = f"--steps={STEPS}", f"--seed={seed}", "--device=cpu"
        settings = {"eval.interval": 0} | (SCALING if scales else {})
        if run.train(RECIPE, *flags, settings=settings).wait():
            raise RuntimeError(f"The run failed:\n{run.output()}")
        return run.score(EPISODES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--scale", action="store_true", help="as by default; the peer never does")
    options = parser.parse_args()
    print(machine())
    make, cores = peers.with_settings_of(RECIPE), len(os.sched_getaffinity(0))
    seeds = range(options.seeds)
    with ThreadPoolExecutor(cores) as beside:
        pending = [beside.submit(peers.afresh, cores, theirs, make, seed) for seed in seeds]
        in_turns({"rollcast": partial(ours, scales=options.scale)}, options.seeds, "return")
        in_turns({peers.SB3: lambda seed: pending[seed].result()}, options.seeds, "return")


if __name__ == "__main__":
    main()
