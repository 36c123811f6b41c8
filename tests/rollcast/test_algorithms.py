"""Each algorithm and each encoder learns a known answer."""

import json

import numpy as np
import pytest
from gymnasium.wrappers import TransformAction

import rollcast
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select
from tests import envs
from tests.lab import ENVS, SMALL_PPO, USERS_CODE

OFF_POLICY = {
    "algo.batch_size": 64,
    "algo.policy_lr": 3e-3,
    "algo.critic_lr": 3e-3,
    "algo.warmup_steps": 500,
    "algo.updates_per_step": 0.25,
    "actors.envs": 8,
}
SAC = OFF_POLICY | {"algo.temperature": 0.02, "algo.temperature_lr": 1e-2}
PPO = {"algo.name": "ppo", "algo.policy_lr": 5e-3, "algo.epochs": 8, "actors.envs": 16}


def score(lab, env, episodes=100):
    """The environment itself checks that each action is in its space, with its dtype."""
    policy, total = rollcast.load_policy(lab.run_dir), 0
    for episode in range(episodes):
        (observation, _), is_over = env.reset(seed=episode), False
        policy.reset()
        while not is_over:
            observation, reward, is_over, *_ = env.step(policy.act(observation))
            total += reward
    return total / episodes


def test_td3_copies_its_observation_and_updates_its_policy_half_as_often(lab):
    settings = OFF_POLICY | {"algo.normalize_observations": True, "algo.policy_lr": 1e-3}
    lab.learn("Copy", 3_000, settings | {"algo.noise_scale": 0.3}, algo="td3")
    assert score(lab, envs.Copy()) > -0.2  # acting at the centre scores -0.55
    updates = lab.status().updates
    assert updates["policy"] == pytest.approx(updates["critic"] / 2, abs=1)


def test_sac_chooses_among_discrete_actions_at_a_temperature_that_settles(lab):
    lab.learn("Choices", 3_000, SAC | {"env.kwargs.kind": "Discrete"})
    assert score(lab, envs.Choices("Discrete")) == 1
    # With rewards of 1, 0 and 0, half of log 3 is the entropy at a temperature of 0.42.
    scale = select(RunDirectory(lab.run_dir), "latest").artefacts["default"].reward_scale
    assert lab.last_metric("temperature") / scale == pytest.approx(0.42, abs=0.12)
    warm_up = rollcast.read_replay(lab.run_dir)["action"][:500]
    assert np.bincount(warm_up + 1).min() > 120


def test_ppo_copies_its_observation_into_a_box(lab):
    settings = PPO | {"algo.normalize_observations": True, "logs.tensorboard": True}
    lab.learn("Copy", 8_000, settings, base=SMALL_PPO)
    assert score(lab, envs.Copy()) > -0.2

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(lab.run_dir / "tensorboard")).Reload()
    last = events.Scalars("episode_return/default")[-1]
    assert (last.step, last.value) == pytest.approx(
        (lab.status().env_steps, lab.last_metric("episode_return"))
    )


def test_ppo_learns_multi_discrete_actions(lab):
    lab.learn("Choices", 4_000, PPO | {"env.kwargs.kind": "MultiDiscrete"}, base=SMALL_PPO)
    assert score(lab, envs.Choices("MultiDiscrete")) > 0.9  # chance is 0.4


def test_a_bare_broker_turns_to_ppo_for_multi_discrete_actions_and_one_learner_trains_both(lab):
    settings = {"env.kwargs.kind": "MultiDiscrete", "actors.envs": 32}
    broker = lab.broker("Choices", 2_048, settings, base={"eval.interval": 0})
    learner = lab.member("learner", "both")
    learner.says("Joined")
    lab.member("actor").ends_with(0)
    broker.ends_with(0)
    assert json.loads((lab.run_dir / "config.json").read_text())["algo"]["name"] == "ppo"
    assert min(lab.status().updates.values()) > 0


def test_ppo_learns_multi_binary_actions_from_real_time_actors_and_through_kills(lab):
    settings = {"env.kwargs.kind": "MultiBinary", "env.kwargs.seconds": 0.001, "env.realtime": True}
    train = lab.train("Choices", 1_000_000, PPO | settings, "--actors=1", base=SMALL_PPO)
    for name in ("policy", "broker", "critic"):
        version = lab.when(lambda status: status.members).weights_version
        lab.when(lambda status, version=version: status.weights_version > version + 2)
        lab.signal(name)
    lab.when(lambda status: (status.recent_return or 0) > 0.97)  # chance is 0.5
    lab.call("stop", lab.run_dir)
    train.ends_with(0)
    assert score(lab, envs.Choices("MultiBinary")) > 0.9


@pytest.mark.parametrize(("layout", "algo"), [("first", "ppo"), ("last", "sac"), ("grey", "ppo")])
def test_the_cnn_recalls_a_cue_from_the_frame_before(lab, layout, algo):
    kwargs = {"layout": layout, "discrete": algo == "ppo"}
    settings = {"env.frame_stack": 2, "algo.policy_lr": 1e-3, "algo.critic_lr": 1e-3}
    settings |= {f"env.kwargs.{name}": value for name, value in kwargs.items()}
    if algo == "ppo":
        lab.learn("Recall", 1_536, PPO | settings | {"algo.epochs": 4}, base=SMALL_PPO)
    else:
        settings |= {
            "algo.batch_size": 32,
            "algo.temperature": 0.05,
            "algo.tune_temperature": False,
        }
        lab.learn("Recall", 3_000, SAC | settings)
    rounded = TransformAction(envs.Recall(**kwargs), np.round, None)
    assert score(lab, rounded, 40) > 0.9  # blind to the cue, 0.5 or 0.75
    stored = rollcast.read_replay(lab.run_dir)["observation"]["image"]
    assert (stored.dtype, stored.shape[1:]) == (np.uint8, envs.Recall.SHAPES[layout])


@pytest.mark.parametrize("encoder", ["auto", f"{USERS_CODE}:encoder"], ids=["attention", "own"])
def test_an_encoder_of_sets_finds_the_marked_entity(lab, encoder):
    settings = SAC | {"algo.encoder": encoder, "algo.attention_width": 16}
    lab.learn("Marked", 3_000, settings)
    assert score(lab, envs.Marked()) > -0.2  # blind to the mark, about -0.5


def test_the_algorithm_follows_from_the_actions_and_an_impossible_one_is_refused(lab):
    flags = [f"--env={ENVS}:Choices", "--set=env.kwargs.kind=MultiBinary"]
    assert lab.json("config", *flags)["algo"]["name"] == "ppo"
    assert "MultiBinary actions. Use ppo." in lab.call("train", *flags, "--algo=sac", code=2)
    assert "Use dqn, sac or ppo." in lab.call("train", "--env=CartPole-v1", "--algo=td3", code=2)
    assert not (lab.folder / "runs").exists()
