"""What the split costs in samples: SAC's return on HalfCheetah-v5, beside Stable-Baselines3's.

Both have the settings of the `halfcheetah` recipe. Nothing is timed, and it takes an hour.
"""

import argparse

from benchmarks import peers
from benchmarks.harness import machine, scratch_run
from benchmarks.turns import in_turns

RECIPE, STEPS, EPISODES = "halfcheetah", 50_000, 10


def theirs(make: peers.Maker, seed: int) -> float:
    from stable_baselines3.common.evaluation import evaluate_policy

    model = make(peers.SB3, seed).learn(STEPS)
    return float(evaluate_policy(model, model.get_env(), EPISODES)[0])


def ours(seed: int) -> float:
    with scratch_run() as run:
        flags = f"--steps={STEPS}", f"--seed={seed}", "--device=cpu"
        if run.train(RECIPE, *flags, settings={"eval.interval": 0}).wait():
            raise RuntimeError(f"The run failed:\n{run.output()}")
        return run.score(EPISODES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print(machine())
    make = peers.with_settings_of(RECIPE)
    contestants = {peers.SB3: lambda seed: peers.afresh(1, theirs, make, seed), "rollcast": ours}
    in_turns(contestants, options.seeds, "return")


if __name__ == "__main__":
    main()
