"""One seed gives the same bits, and a run goes on in any placement."""

import itertools
import random
import time

import numpy as np
import pytest
import torch

import rollcast
from rollcast.shared.storage.run_directory import RunDirectory
from tests import envs
from tests.lab import GAMES, USERS_CODE
from tests.rollcast.launch.in_process.runs import (
    EVALUATED,
    OFF_POLICY,
    learnt,
    scored,
    status,
    table,
    train,
)


class Noisy(envs.Counter):
    """Draws from every global generator."""

    def step(self, action):
        observation, _, *rest = super().step(action)
        noise = random.random() + np.random.rand() + torch.rand(()).item()
        return observation, noise - abs(action[0]), *rest


STAGES = [
    {"name": "bot", "opponents": {"right": f"{GAMES}:far_off"}, "win_rate": 0},
    {"name": "past", "opponents": {"right": "left@past"}},
]
SELF_PLAY = {"curriculum.stages": STAGES, "self_play.interval": 20, "eval.stage": "past"}
PRIORITISED = {"replay.prioritized": True, "replay.capacity": 60, "env.frame_stack": 2}
SHIELD = {"calf.nominal": "rollcast.baselines:PendulumSwingUp", "actors.envs": 2}
CASES = {
    "flashsac": (Noisy, "flashsac", {"actors.envs": 2}),
    "dqn": ("CartPole-v1", "dqn", {"algo.exploration_steps": 80}),
    "sac, prioritised": (Noisy, "sac", PRIORITISED),
    "td3, shielded": ("Pendulum-v1", "td3", SHIELD),
    "ppo, a vector": ("CartPole-v1", "ppo", {"actors.envs": 3}),
    "two policies": (f"{GAMES}:Duel", "ppo", {}),
    "self-play": (f"{GAMES}:Duel", "sac", SELF_PLAY),
}


@pytest.mark.parametrize(("env", "algo", "settings"), CASES.values(), ids=CASES)
def test_one_seed_gives_the_same_bits_however_slow_the_machine(
    tmp_path, monkeypatch, env, algo, settings
):
    quick = train(tmp_path / "quick", env, 120, settings | EVALUATED, algo)
    ticks, monotonic = itertools.count(), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 0.3 * next(ticks))
    slow = train(tmp_path / "slow", env, 120, settings | EVALUATED, algo)
    assert min(status(quick).updates.values()) > 0
    assert learnt(quick) == learnt(slow)
    assert scored(quick) == scored(slow)


@pytest.mark.parametrize("case", ["flashsac", "sac, prioritised", "self-play"])
def test_evaluations_do_not_change_what_is_learnt(tmp_path, case):
    env, algo, settings = CASES[case]
    plain = train(tmp_path / "plain", env, 120, settings, algo)
    evaluated = train(tmp_path / "evaluated", env, 120, settings | EVALUATED, algo)
    assert len(table(evaluated, "evaluations.csv")) >= 2
    assert learnt(plain) == learnt(evaluated)


def test_another_seed_gives_another_run(tmp_path):
    one, other = (train(tmp_path / str(seed), Noisy, 60, seed=seed) for seed in (0, 1))
    assert learnt(one)[0] != learnt(other)[0]


def test_the_command_in_a_new_process_gives_the_same_bits(lab):
    env = f"{GAMES}:Duel"
    flags = "--in-process", "--algo=sac", "--device=cpu"
    command = lab.train(
        env, 120, EVALUATED, *flags, base=OFF_POLICY, variables={"PYTHONHASHSEED": "7"}
    )
    here = train(lab.folder / "here", env, 120, EVALUATED)
    assert "The run has finished at 120 steps" in command.ends_with(0)
    assert (learnt(here), scored(here)) == (learnt(lab.run_dir), scored(lab.run_dir))


def test_ppo_learns_only_from_its_newest_policy(tmp_path):
    """Three environments overfill each rollout, and `max_lag` would drop what was left over."""
    run = train(tmp_path, "CartPole-v1", 200, {"actors.envs": 3, "algo.max_lag": 0}, "ppo")
    last = {row["metric"]: float(row["value"]) for row in table(run, "metrics.csv")}
    assert (last["policy_lag_max_versions"], last["stale_steps"]) == (0, 0)
    assert status(run).weights_version >= 6


def test_it_starts_from_a_policy_and_learns_from_demonstrations(lab):
    env, folder = f"{envs.__file__}:Counter", lab.folder
    lab.call("record", f"--env={env}", f"--scripted={USERS_CODE}:Countdown", "--out=demos")
    first = train(folder / "first", env, 60, demos=folder / "demos")
    held = train(folder / "held", env, 60, init=first)
    assert status(held).updates == {"critic": 10, "policy": 0}
    actions = [rollcast.load_policy(run).act([1, 1]) for run in (first, held)]
    assert actions[0] == pytest.approx(actions[1], abs=1e-5)


def test_a_run_goes_from_in_process_to_split_and_back_with_its_counts(lab):
    def counts():
        found = status(lab.run_dir)
        return found.env_steps, found.replay_size, found.updates["critic"], found.updates["policy"]

    train(lab.run_dir, f"{envs.__file__}:Counter", 100, EVALUATED)
    first = rollcast.read_replay(lab.run_dir)["action"]
    assert (counts(), status(lab.run_dir).episodes) == ((100, 100, 30, 30), 20)
    lab.run("train", "--run-dir=run", "--steps=200", "--actors=1")
    assert (counts(), status(lab.run_dir).episodes) == ((200, 200, 80, 80), 40)
    rollcast.train(run_dir=lab.run_dir, steps=300, in_process=True, quiet=True)
    assert (counts(), status(lab.run_dir).episodes) == ((300, 300, 130, 130), 60)
    assert (rollcast.read_replay(lab.run_dir)["action"][:100] == first).all()
    assert RunDirectory(lab.run_dir).checkpoints.latest().env_steps == 300
