"""Seconds from the command until a policy reaches a return, start-up included.

Every policy is judged on the same starts, and judging costs nobody any time: a peer's clock is
stopped for it, and rollcast's policies are judged after its run. Those are the ones that the run
itself has evaluated, each from the moment when it was stored, so rollcast does pay for its own
evaluations. A seed that never gets there, or not within --limit, takes `inf` seconds. The settings
are in races.py.
"""

import argparse
import math
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import gymnasium
import numpy as np

from benchmarks import peers
from benchmarks.harness import machine, scratch_run
from benchmarks.learning.peer_settings import Peer
from benchmarks.races import RACES, Entry, Race
from benchmarks.turns import Contestant, compare, in_turns
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select


class Finish(NamedTuple):
    """Of the first policy that reached the goal, or else of the last."""

    seconds: float
    steps: int
    mean_return: float

    def report(self, race: Race, limit: float) -> float:
        print(f"  {self.mean_return:,.2f} at step {self.steps:,}, after {self.seconds:.1f} s")
        return self.seconds if self.mean_return >= race.goal and self.seconds <= limit else math.inf


def mean_return(race: Race, act: Callable[[np.ndarray], np.ndarray]) -> float:
    envs = gymnasium.make_vec(race.env, race.episodes, vectorization_mode="sync")
    observations, _ = envs.reset(seed=1000)
    returns, is_playing = np.zeros(race.episodes), np.ones(race.episodes, bool)
    while is_playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(act(observations))
        returns += is_playing * rewards
        is_playing &= ~(terminated | truncated)
    return float(returns.mean())


def train_peer(race: Race, library: str, peer: Peer, seed: int, limit: float) -> Finish:
    started = time.monotonic()  # so a peer has Python, NumPy and Gymnasium for nothing
    model = peer.make(race.env, library, seed)
    print(f"  {library} started up in {time.monotonic() - started:.1f} s")
    normalizer, judged, judging = model.get_vec_normalize_env(), [], 0.0

    def act(observations: np.ndarray) -> np.ndarray:
        seen = normalizer.normalize_obs(observations) if normalizer else observations
        return np.asarray(model.predict(seen, deterministic=True)[0])

    def goes_on(*_: object) -> bool:
        nonlocal judging
        # PPO's callback for a rollout's last step comes before that rollout is learnt from.
        if model.num_timesteps <= race.interval * (len(judged) + 1):
            return True
        paused = time.monotonic()
        seconds = paused - started - judging
        judged.append(Finish(seconds, model.num_timesteps, mean_return(race, act)))
        judging += time.monotonic() - paused
        return judged[-1].mean_return < race.goal and seconds < limit

    model.learn(race.max_steps, callback=goes_on)
    return judged[-1]


def theirs(race: Race, library: str, peer: Peer, limit: float) -> Contestant:
    warm = replace(peer, settings={**peer.settings, "learning_starts": 100})
    trial = warm if "learning_starts" in peer.settings else peer
    threads = peers.best_threads(library, partial(trial.make, race.env))
    train = partial(peers.afresh, threads, train_peer, race, library, peer)
    return lambda seed: train(seed, limit).report(race, limit)


def ours(race: Race, entry: Entry, limit: float, seed: int) -> float:
    kept = {"eval.interval": race.interval, "checkpoint.keep_evaluated": 10_000}
    with scratch_run() as run:
        started = time.time()
        flags = *entry.arguments, "--device=cpu", f"--seed={seed}"
        if run.train(*flags, settings={**kept, **entry.settings}).wait():
            raise RuntimeError(f"The run failed:\n{run.output()}")
        return first_to_finish(race, RunDirectory(run.directory), started).report(race, limit)


def first_to_finish(race: Race, directory: RunDirectory, started: float) -> Finish:
    for path in sorted(directory.path.glob("checkpoints/evaluated/*.safetensors")):
        artefact = select(directory, steps := int(path.stem)).artefacts[DEFAULT_POLICY]
        finish = Finish(path.stat().st_mtime - started, steps, mean_return(race, acting(artefact)))
        if finish.mean_return >= race.goal:
            break
    return finish


def acting(artefact: Artefact) -> Callable[[np.ndarray], np.ndarray]:
    from rollcast.actors.policies.network import NetworkPolicy  # not in a peer's process
    from rollcast.shared.data.spaces import ObservationCodec

    policy, spec = NetworkPolicy(artefact), artefact.architecture.spec
    codec = ObservationCodec(spec.observation)

    def act(observations: np.ndarray) -> np.ndarray:
        seen = observations[:, -1] if spec.stacked else observations  # it keeps its own stack
        return policy.act(np.arange(len(seen)), codec.flatten(seen, len(seen))).actions

    return act


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--race", choices=RACES, action="append", help="default: all")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression for the entries' names")
    parser.add_argument("--limit", type=float, default=math.inf, help="in seconds")
    options = parser.parse_args()
    print(machine())
    for race in map(RACES.__getitem__, options.race or RACES):
        print(f"{race.env}, to {race.goal:,g}")
        own = [name for name in race.ours if re.search(options.only, name)]
        rivals = [name for name in race.theirs if re.search(options.only, name)]
        contestants: dict[str, Contestant] = {
            name: partial(ours, race, race.ours[name], options.limit) for name in own
        }
        contestants |= {name: theirs(race, *race.theirs[name], options.limit) for name in rivals}
        results = in_turns(contestants, options.seeds, "s", first=options.first_seed)
        for name in own:
            for rival in rivals:
                compare(results, rival, name)


if __name__ == "__main__":
    main()
