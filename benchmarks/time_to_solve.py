"""Seconds from the command until a policy averages −200 on Pendulum, start-up included.

Every policy is judged on the same starts, about every 250 steps, and judging costs nobody any
time: a peer's clock is stopped for it, and rollcast's policies are judged after its run. The
`pendulum` recipe runs as it ships, its own evaluator included. The peers have the RL Zoo's tuned
settings for SAC on Pendulum, which are their defaults with a learning rate of 1e-3. A seed that
never gets there takes `inf` seconds.
"""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from benchmarks import peers
from benchmarks.harness import machine, scratch_run
from benchmarks.turns import Contestant, compare, in_turns

ENV, GOAL, EPISODES = "Pendulum-v1", -200, 30
INTERVAL, MAX_STEPS = 250, 20_000


def is_solved(act: Callable[[np.ndarray], np.ndarray]) -> bool:
    envs = gymnasium.make_vec(ENV, EPISODES, vectorization_mode="sync")
    (observations, _), total = envs.reset(seed=1000), 0.0
    for _ in range(gymnasium.spec(ENV).max_episode_steps):
        observations, rewards, *_ = envs.step(act(observations))
        total += rewards.mean()
    return total >= GOAL


def tuned(peer: str, seed: int) -> Any:
    return peers.library(peer).SAC("MlpPolicy", ENV, learning_rate=1e-3, seed=seed, device="cpu")


def solve(peer: str, seed: int) -> float:
    started = time.monotonic()  # so a peer has Python, NumPy and Gymnasium for nothing
    model, judging, solved = tuned(peer, seed), 0.0, math.inf

    def goes_on(*_: object) -> bool:
        nonlocal judging, solved
        if model.num_timesteps % INTERVAL == 0:
            paused = time.monotonic()
            if is_solved(lambda seen: model.predict(seen, deterministic=True)[0]):
                solved = paused - started - judging
            judging += time.monotonic() - paused
        return solved == math.inf

    model.learn(MAX_STEPS, callback=goes_on)
    return solved


def theirs(peer: str) -> Contestant:
    threads = peers.best_threads(peer, tuned)
    return lambda seed: peers.afresh(threads, solve, peer, seed)


def ours(seed: int) -> float:
    from rollcast.trained_policy import TrainedPolicy  # which a peer's process must not pay for

    published, due = [], 0
    with scratch_run() as run:
        started = time.monotonic()
        launcher = run.train("pendulum", "--device=cpu", f"--seed={seed}", settings={})
        while launcher.poll() is None:
            if (status := run.status()) and status.env_steps >= due and (policy := run.policy()):
                published.append((time.monotonic() - started, policy))
                due = (status.env_steps // INTERVAL + 1) * INTERVAL
            time.sleep(0.2)
        if launcher.returncode:
            raise RuntimeError(f"The run failed:\n{run.output()}")
    for seconds, artefact in published:
        act = TrainedPolicy(artefact).act
        if is_solved(lambda seen, act=act: np.stack([act(each) for each in seen])):
            return seconds
    return math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print(machine())
    rivals = {peer: theirs(peer) for peer in (peers.SB3, peers.SBX)}
    results = in_turns(rivals | {"rollcast": ours}, options.seeds, "s")
    for peer in rivals:
        compare(results, peer, "rollcast")


if __name__ == "__main__":
    main()
