"""Action masks. Each environment here ends the run if it is given an illegal action."""

import numpy as np
import onnxruntime
import pytest

import rollcast
from rollcast.shared.storage.run_directory import RunDirectory
from tests import policy_envs
from tests.lab import POLICY_ENVS, ROOT, SMALL_PPO

DOORS = f"{POLICY_ENVS}:doors"
STYLES = ("observation", "info", "method")
EVALUATED = {"eval.interval": 100, "eval.episodes": 4}
TINY = {"algo.hidden": [16], "algo.batch_size": 16, "algo.warmup_steps": 60} | EVALUATED
TINY |= {"algo.updates_per_step": 0.1}
TINY_PPO = SMALL_PPO | {"algo.rollout_steps": 128, "algo.epochs": 1} | EVALUATED


def kwargs(**given):
    return {f"env.kwargs.{name}": value for name, value in given.items()}


def mean_reward(act, env):
    rewards = []
    for seed in range(50):
        (observation, info), is_over = env.reset(seed=seed), False
        while not is_over:
            observation, reward, is_over, _, info = env.step(act(observation, info))
            rewards.append(reward)
    return np.mean(rewards)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("algo", "counts"),
    [
        ("dqn", [6]),
        ("sac", [6]),
        ("ppo", [6]),
        ("ppo", [4, 6]),
        (f"{ROOT}/examples/own_dqn.py:Dqn", [6]),
    ],
    ids=["dqn", "sac", "ppo", "ppo on several", "one's own"],
)
def test_no_illegal_action_reaches_the_environment_in_a_whole_run(lab, style, algo, counts):
    base = TINY_PPO if algo == "ppo" else TINY
    lab.learn(DOORS, 300, kwargs(style=style, counts=counts), base=base, algo=algo)
    assert lab.status().evaluation.episodes == 4
    assert min(lab.status().updates.values()) > 0


@pytest.mark.parametrize("style", ["info", "method"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_vector_environments_masks_follow_its_resets(lab, style, mode):
    lab.learn(f"{POLICY_ENVS}:vector_of_doors", 200, kwargs(style=style, mode=mode), base=TINY)
    replay = rollcast.read_replay(lab.run_dir)
    np.testing.assert_array_equal(replay["action_mask"], replay["observation"])


def test_masks_come_from_other_processes_and_through_a_curriculum(lab):
    settings = kwargs(style="method", mode="NextStep", is_async=True)
    lab.train(f"{POLICY_ENVS}:vector_of_doors", 300, settings, base=TINY).ends_with(0)
    lab.run_dir = lab.folder / "staged"
    stages = [{"name": "few", "kwargs": {"open_doors": 2}}, {"name": "many"}]
    lab.learn(DOORS, 200, kwargs(style="method") | {"curriculum.stages": stages}, base=TINY)
    assert rollcast.read_replay(lab.run_dir)["action_mask"].sum(axis=1).max() == 2


def test_the_action_that_is_repeated_after_nan_gives_way_to_the_mask(lab):
    lab.learn(DOORS, 200, kwargs(style="info", flaw="nan"), base=TINY)
    assert lab.status().dropped > 50


@pytest.mark.parametrize(
    ("style", "flaw", "cause"),
    [
        *((style, "dead end", "all zero in mid-episode") for style in STYLES),
        ("info", "short", "has 5 flags, and the action has 6 choices"),
        ("info", "logits", r"holds -1e\+09"),
        ("info", "late", "had none after the first reset"),
    ],
)
def test_a_mask_that_cannot_be_followed_is_refused_with_its_cause(lab, style, flaw, cause):
    with pytest.raises(rollcast.UserError, match=cause):
        lab.learn(DOORS, 200, kwargs(style=style, flaw=flaw), base=TINY)


def test_a_policy_is_cloned_exported_and_loaded_with_its_masks(lab):
    given = (f"--env={DOORS}", "--set=env.kwargs.style=info")
    with_script = ("record", *given, "--out=demos", "--episodes=100", "--scripted")
    assert "mask rules out" in lab.call(*with_script, f"{POLICY_ENVS}:first_door", code=2)
    lab.call(*with_script, f"{POLICY_ENVS}:last_open_door")
    lab.call("pretrain", *given, "--demos=demos", "--updates=100", f"--run-dir={lab.run_dir}")
    lab.call("export", lab.run_dir, "--onnx=policy.onnx")
    policy, env = rollcast.load_policy(lab.run_dir), policy_envs.Doors("info")
    session = onnxruntime.InferenceSession(lab.folder / "policy.onnx")

    def exported(observation, info):
        inputs = {"observation": observation[None], "action_mask": info["action_mask"][None] == 1}
        return session.run(["action"], inputs)[0][0]

    assert mean_reward(lambda seen, info: policy.act(seen, info["action_mask"]), env) == 1
    assert mean_reward(exported, env) == 1
    everything_open = np.ones(6, np.float32)
    assert policy.act(everything_open, action_mask=[0, 1, 0, 0, 0, 0]) == 1
    with pytest.raises(rollcast.UserError, match="trained with action masks"):
        policy.act(everything_open)
    with pytest.raises(rollcast.UserError, match="all zero"):
        policy.act(everything_open, action_mask=[0] * 6)

    episode = dict(np.load(lab.folder / "demos/episode-00000.npz"))
    episode["action_mask"][1, episode["action"][1]] = False
    np.savez(lab.folder / "illegal.npz", **episode)
    assert "step 1 is one that the action mask" in lab.call(
        "pretrain", *given, "--demos=illegal.npz", code=2
    )


def test_dqn_learns_among_the_legal_choices_only(lab):
    settings = kwargs(style="info") | {"algo.updates_per_step": 0.5, "algo.critic_lr": 5e-3}
    lab.learn(DOORS, 1_500, settings | {"actors.envs": 4, "algo.gamma": 0.5}, base=TINY)
    policy, env = rollcast.load_policy(lab.run_dir, checkpoint="latest"), policy_envs.Doors("info")
    assert mean_reward(lambda seen, info: policy.act(seen, info["action_mask"]), env) > 0.9


def test_a_run_from_before_masks_goes_on_without_them(lab):
    lab.learn("Taxi-v4", 100, {"env.action_masks": False, "eval.interval": 0}, base=TINY)
    stored = lab.run_dir / "config.json"
    stored.write_text(stored.read_text().replace(',\n    "action_masks": false', ""))
    assert "action_masks" not in stored.read_text()
    rollcast.train(run_dir=lab.run_dir, steps=150, in_process=True, quiet=True)
    assert not RunDirectory(lab.run_dir).identity().spec.policies["default"].action_mask
    assert rollcast.load_policy(lab.run_dir).act(0) in range(6)
