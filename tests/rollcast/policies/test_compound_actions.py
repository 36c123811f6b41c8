"""Dict, Tuple and hybrid actions. An action of another form ends a run on these environments."""

import numpy as np
import onnxruntime
import pytest
from gymnasium.vector.utils import batch_space

import rollcast
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import POLICY_ENVS, SMALL_PPO
from tests.policy_envs import Aim, Echo
from tests.rollcast.test_default_learners import QUICK

AIM = f"{POLICY_ENVS}:Aim"


def score(policy):
    env, rewards = Aim(), []
    for seed in range(100):
        observation, info = env.reset(seed=seed)
        rewards.append(env.step(policy.act(observation, info["action_mask"]))[1])
    return np.mean(rewards)


@pytest.mark.parametrize("env", ["Echo", "vector_of_echoes"])
@pytest.mark.parametrize(
    ("kind", "algo"),
    [("numbers", "flashsac"), ("one choice", "dqn"), ("choices", "ppo"), ("hybrid", "flashsac")],
)
def test_the_environment_and_its_user_see_its_own_structure(lab, env, kind, algo):
    base = {"algo.hidden": [8], "algo.batch_size": 8, "eval.interval": 0, "env.kwargs.kind": kind}
    base |= {"algo.rollout_steps": 32} if algo == "ppo" else {"algo.warmup_steps": 40}
    lab.learn(f"{POLICY_ENVS}:{env}", 64, base=base)
    assert RunDirectory(lab.run_dir).config().algo.name == algo
    space, replay = Echo.SPACES[kind], rollcast.read_replay(lab.run_dir)
    assert replay["action"] in batch_space(space, len(replay["reward"]))
    assert rollcast.load_policy(lab.run_dir).act([0.5, 0.5], deterministic=False) in space


@pytest.mark.parametrize("algo", [None, "ppo"])
def test_the_right_choice_and_the_right_number_are_learnt_together(lab, algo):
    on_policy = SMALL_PPO | {"algo.policy_lr": 3e-3, "actors.envs": 8}
    lab.learn(AIM, 5_000 if algo else 2_400, base=on_policy if algo else QUICK, algo=algo)
    policy = rollcast.load_policy(lab.run_dir)
    assert score(policy) > 0.85  # either alone scores about 0.5, and 0.67

    assert "`action/weapon`" in lab.call("export", lab.run_dir, "--onnx=policy.onnx")
    seen = np.random.default_rng(0).uniform(-1, 1, (20, 2)).astype(np.float32)
    masks = np.tile([True, True, False], (20, 1))
    weapons, angles, counts = onnxruntime.InferenceSession(lab.folder / "policy.onnx").run(
        ["action/weapon", "action/aim/0", "action/aim/1"],
        {"observation": seen, "action_mask": masks},
    )
    loaded = list(map(policy.act, seen, masks))
    assert weapons.tolist() == [each["weapon"] for each in loaded]
    assert counts.tolist() == [each["aim"][1] for each in loaded]
    np.testing.assert_allclose(angles, [each["aim"][0] for each in loaded], atol=1e-3)


def test_a_script_is_recorded_cloned_and_trained_on_by_either_algorithm(lab):
    script = f"--scripted={POLICY_ENVS}:aim_well"
    lab.call("record", f"--env={AIM}", script, "--out=demos", "--episodes=200")
    assert np.load(lab.folder / "demos/episode-00000.npz")["action/aim/1"].tolist() == [2]
    lab.call("pretrain", f"--env={AIM}", "--demos=demos", "--updates=200", "--run-dir=clone")
    clone = lab.folder / "clone"
    assert score(rollcast.load_policy(clone)) > 0.9

    shown = {
        "demos.path": str(lab.folder / "demos"),
        "algo.warmup_steps": 50,
        "algo.policy_lr": 1e-4,
    }
    for algo, settings in (("flashsac", shown), ("ppo", {"algo.rollout_steps": 128})):
        lab.run_dir, base = lab.folder / algo, {"init.hold_steps": 100, "eval.interval": 0}
        lab.learn(AIM, 130, settings, base=base, algo=algo, init=clone)
        assert score(rollcast.load_policy(lab.run_dir)) > 0.8


def test_a_script_that_leaves_out_a_part_is_told_which(lab):
    script = f"--scripted={POLICY_ENVS}:first_door"
    assert "action['weapon'] is a Discrete" in lab.call("eval", f"--env={AIM}", script, code=2)
