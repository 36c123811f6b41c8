"""SAC updates a second on HalfCheetah-v5: Stable-Baselines3 and rollcast in turn.

Both use 256×256 networks, batches of 256, Adam at 3e-4 and one update per step, on the CPU, with
no evaluation. An update is one gradient step of the critics, the policy and the temperature.
Timing starts once learning is under way. Stable-Baselines3 gets its best thread count.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import machine, scratch_run
from rollcast.shared.status import Status

WARMUP_STEPS = 1_000
UNTIMED_UPDATES = 100


def stable_baselines3(threads: int, seconds: float) -> float:
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(threads)
    model = SAC(
        "MlpPolicy",
        "HalfCheetah-v5",
        learning_rate=3e-4,
        batch_size=256,
        learning_starts=WARMUP_STEPS,
        train_freq=1,
        gradient_steps=1,
        policy_kwargs={"net_arch": [256, 256]},
        device="cpu",
        seed=0,
    )
    model.learn(WARMUP_STEPS + UNTIMED_UPDATES)
    started, before = time.monotonic(), model._n_updates
    while time.monotonic() - started < seconds:
        model.learn(100, reset_num_timesteps=False)
    return float((model._n_updates - before) / (time.monotonic() - started))


def rollcast(seconds: float) -> float:
    def updates(status: Status) -> int:
        return min(status.updates.values())

    with scratch_run() as run:
        settings = {"algo.warmup_steps": WARMUP_STEPS, "eval.interval": 0}
        run.train("halfcheetah", "--device=cpu", settings=dict(settings))
        started, before = run.when(lambda status: updates(status) >= UNTIMED_UPDATES)
        time.sleep(seconds)
        ended, after = run.when(lambda status: status.state == "running")
    return (updates(after) - updates(before)) / (ended - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()

    print(machine())
    cores = os.cpu_count() or 1
    peers: dict[int, list[float]] = {threads: [] for threads in sorted({1, min(4, cores), cores})}
    ours = []
    for number in range(1, options.rounds + 1):
        for threads, rates in peers.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                rates.append(fresh.submit(stable_baselines3, threads, options.seconds).result())
            print(f"round {number}: Stable-Baselines3, {threads} thread(s): {rates[-1]:.1f}")
        ours.append(rollcast(options.seconds))
        print(f"round {number}: rollcast: {ours[-1]:.1f}", flush=True)

    best = max(peers.values(), key=statistics.median)
    for name, rates in (("Stable-Baselines3", best), ("rollcast", ours)):
        spread = f"{min(rates):.1f} to {max(rates):.1f}"
        print(f"{name}: {statistics.median(rates):.1f} updates/s ({spread})")
    print(f"ratio of medians: {statistics.median(ours) / statistics.median(best):.2f}")


if __name__ == "__main__":
    main()
