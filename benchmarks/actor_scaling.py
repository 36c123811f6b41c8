"""Steps a second with one actor, and then with eight, in one run that never stops.

The environment waits 50 ms in each step. Learning goes on throughout, with small networks.
"""

import argparse
import time

from benchmarks.harness import ENVS, Run, machine, scratch_run
from rollcast.shared.protocol.status import Status


def steps_per_second(run: Run, actors: int, seconds: float) -> float:
    def all_use_the_policy(status: Status) -> bool:
        versions = [each.weights_version for each in status.members if each.role == "actor"]
        return len(versions) == actors and all(versions)

    started, before = run.when(all_use_the_policy)
    time.sleep(seconds)
    ended, after = run.when(all_use_the_policy)
    rate = (after.env_steps - before.env_steps) / (ended - started)
    updates = (after.updates["critic"] - before.updates["critic"]) / (ended - started)
    print(f"{actors} actor(s): {rate:.1f} steps/s, {updates:.1f} updates/s", flush=True)
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--updates-per-step", type=float, default=1.0)
    options = parser.parse_args()

    print(machine())
    settings: dict[str, object] = {
        "algo.name": "sac",
        "algo.hidden": [32, 32],
        "algo.batch_size": 64,
        "algo.warmup_steps": 100,
        "algo.updates_per_step": options.updates_per_step,
        "eval.interval": 0,
    }
    with scratch_run() as run:
        run.train(f"--env={ENVS}:Slow", "--actors=1", "--steps=1e6", settings=settings)
        one = steps_per_second(run, 1, options.seconds)
        for _ in range(7):
            run.start("actor", f"--broker={run.directory}")
        eight = steps_per_second(run, 8, options.seconds)
    print(f"ratio: {eight / one:.2f}")


if __name__ == "__main__":
    main()
