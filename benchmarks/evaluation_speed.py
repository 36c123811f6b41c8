"""What evaluation costs: `rollcast eval` beside the peer's, and a run's own evaluator.

Both programs play 100 episodes of CartPole with a PPO policy that lasts all 500 steps. The peer's
`evaluate_policy` is timed on one environment, as its manual has it, and on 25, with the better of
one thread and two. Times include loading the libraries and the policy, but the peer has Python,
NumPy and Gymnasium for nothing.

The evaluator's cost is its share of all the CPU time of a HalfCheetah run with nothing set, its
simulator included, from the end of one evaluation to the end of a later one.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks import peers
from benchmarks.harness import Run, machine, scratch_run
from benchmarks.learning.peer_settings import PPO_CARTPOLE
from benchmarks.turns import Contestant, compare, in_turns
from rollcast.shared.protocol.status import Status

ENV, EPISODES, STEPS = "CartPole-v1", 100, 500


def train_peer(path: Path) -> None:
    PPO_CARTPOLE.make(ENV, peers.SB3, 0).learn(60_000).save(path)


def evaluate_peer(path: Path, envs: int) -> float:
    started = time.monotonic()
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    model, loaded = PPO.load(path), time.monotonic()
    environments = make_vec_env(ENV, envs, env_kwargs={"render_mode": None})
    mean_return, _ = evaluate_policy(model, environments, EPISODES)
    assert mean_return == STEPS
    print(f"  loading took {loaded - started:.1f} s")
    return time.monotonic() - started


def evaluate_ours(run: Run) -> float:
    started = time.monotonic()
    assert run.score(EPISODES) == STEPS
    return time.monotonic() - started


def beside_the_peer(rounds: int) -> None:
    with scratch_run() as run:
        run.train("cartpole-ppo", settings={}).wait()
        peers.afresh(1, train_peer, path := run.scratch / "peer.zip")
        rivals: dict[str, Contestant] = {
            f"{peers.SB3}, {envs} at once": partial(
                lambda envs, _: min(peers.afresh(n, evaluate_peer, path, envs) for n in (1, 2)),
                envs,
            )
            for envs in (1, 25)
        }
        results = in_turns(rivals | {"rollcast": lambda _: evaluate_ours(run)}, rounds, "s")
    for rival in rivals:
        compare(results, rival, "rollcast")


def cpu_seconds(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def evaluators_share(evaluations: int) -> float:
    def evaluated(status: Status) -> int:
        return status.evaluation.env_steps if status.evaluation else 0

    with scratch_run() as run:
        launcher = run.train("--env=HalfCheetah-v5", "--device=cpu", settings={})
        readings, last = [], 0
        for _ in range(evaluations + 1):
            _, status = run.when(lambda status, last=last: evaluated(status) > last)
            [evaluator] = (each.pid for each in status.members if each.role == "evaluator")
            readings.append((cpu_seconds(evaluator), cpu_seconds(launcher.pid)))
            last = evaluated(status)
    (own_before, all_before), *_, (own, everyone) = readings
    return (own - own_before) / (everyone - all_before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--evaluations", type=int, default=2)
    options = parser.parse_args()
    print(machine())
    beside_the_peer(options.rounds)
    print(f"The evaluator's share of the CPU time: {evaluators_share(options.evaluations):.1%}")


if __name__ == "__main__":
    main()
