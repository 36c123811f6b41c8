"""SAC on environments with known answers."""

import numpy as np
import pytest

import rollcast
from tests import envs

QUICK = {
    "algo.batch_size": 64,
    "algo.policy_lr": 3e-3,
    "algo.critic_lr": 5e-3,
    "algo.temperature": 0.02,
    "algo.temperature_lr": 1e-2,
    "algo.warmup_steps": 1_000,
    "algo.updates_per_step": 0.25,
    "actors.envs": 8,
}


def mean_return(policy, env, episodes):
    """Seeded as `rollcast eval --seed 0` is."""
    rewards = []
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else 0)
        policy.reset()
        rewards.append(env.step(policy.act(observation))[1])
    return np.mean(rewards)


def test_observations_near_1000_are_copied_into_awkward_bounds(lab):
    settings = {
        "algo.noise": "ou",
        "replay.prioritized": True,
        "eval.interval": 2_000,
        "eval.episodes": 100,
    }
    lab.learn("Copy", 5_000, QUICK | settings)
    status = lab.status()
    assert status.evaluation.mean_return > -0.15  # acting at the centre scores -0.55

    policy = rollcast.load_policy(lab.run_dir)
    scored = lab.json("eval", lab.run_dir, "--episodes=100", "--json")
    assert scored["mean_return"] == pytest.approx(mean_return(policy, envs.Copy(), 100))
    assert scored["mean_return"] == pytest.approx(status.evaluation.mean_return, abs=0.05)
    assert policy.act(np.array([1000.0]))[3] > -0.1  # its optimum is the bound, 0
    assert lab.last_metric("skipped_updates") == 0

    # Actors act on the new weights, and their returns are not scaled.
    returns = [float(row["return"]) for row in lab.table("episodes.csv")]
    assert -1 < np.mean(returns[:1_000]) < -0.6
    assert np.mean(returns[-500:]) > -0.35
    assert rollcast.read_replay(lab.run_dir)["reward"].mean() == pytest.approx(np.mean(returns))


def test_split_learners_train_until_their_actors_act_well(lab):
    lab.train("Copy", 1_000_000, QUICK, "--actors=1")
    lab.when(lambda status: (status.recent_return or -1) > -0.35)  # at random, about -0.75


def test_every_kind_of_observation_is_learnt_from(lab):
    lab.learn("EverySpace", 5_000, QUICK)
    policy, env = rollcast.load_policy(lab.run_dir), envs.EverySpace()
    drawn = [env.draw(np.random.default_rng(seed)) for seed in range(100)]
    errors = np.mean([np.abs(policy.act(seen) - right) for seen, right in drawn], axis=0)
    assert errors.max() < 0.22  # blind to its own part, an action is off by 0.35 or more

    observation = drawn[0][0]
    assert (policy.act(observation) == policy.act(dict(reversed(observation.items())))).all()
    assert (policy.act(observation) != policy.act(observation, deterministic=False)).any()
    stored = rollcast.read_replay(lab.run_dir)["observation"]
    assert set(stored["gear"]) == {-1, 0, 1}
    assert stored["pair"][0].shape == stored["grid"].shape == (len(stored["gear"]), 2, 2)


def test_flags_as_bytes_and_readings_in_millions_are_learnt_with_nothing_set(lab):
    lab.learn("PowerStation", 3_000, QUICK)
    policy, env = rollcast.load_policy(lab.run_dir), envs.PowerStation()
    assert mean_return(policy, env, 50) == env.PRICE
    assert set(rollcast.read_replay(lab.run_dir)["reward"]) == {0, env.PRICE}
    assert 0.1 < lab.last_metric("q_target") / env.PRICE <= 1


def test_images_of_each_layout_are_learnt_from(lab):
    lab.learn("Images", 2_600, QUICK | {"algo.critic_lr": 2e-3, "algo.policy_lr": 1e-3})
    policy, env = rollcast.load_policy(lab.run_dir), envs.Images()
    drawn = [env.draw(np.random.default_rng(seed)) for seed in range(50)]
    errors = np.mean([np.abs(policy.act(seen) - right) for seen, right in drawn], axis=0)
    assert errors.max() < 0.35  # blind, 0.7


# Each reward is 1, and γ is 0.8. If every second step terminates, Q = 1 + 0.8·Q/2.
@pytest.mark.parametrize(("terminates", "value"), [(False, 1 / (1 - 0.8)), (True, 1 / (1 - 0.4))])
def test_the_value_goes_on_past_a_time_limit_but_not_past_a_termination(lab, terminates, value):
    settings = {
        "env.kwargs.length": 2,
        "env.kwargs.terminates": terminates,
        "algo.gamma": 0.8,
        "algo.tau": 0.1,
        "algo.temperature": 0,
        "algo.tune_temperature": False,
        "algo.batch_size": 256,
        "algo.warmup_steps": 400,
    }
    lab.learn("Flat", 2_000, QUICK | settings)
    assert lab.last_metric("q_mean") == pytest.approx(value, rel=0.15)


def test_divergence_fails_the_run_with_a_reason_and_stores_nothing_broken(lab):
    output = lab.train("HugeReward", 100_000, {"algo.reward_scale": 1}).ends_with(1)
    for expected in ("Restoring the last good snapshot", "diverged", "algo.loss_limit"):
        assert expected in output
    assert "Traceback" not in output
    status = lab.status()
    assert (status.state, status.updates["critic"]) == ("failed", 0)
    assert "diverged" in status.reason
    assert np.isfinite(rollcast.load_policy(lab.run_dir).act(np.zeros(2))).all()

    assert 'set algo.reward_scale = "auto"' in output
    lab.learn("HugeReward", status.env_steps + 100, {"algo.reward_scale": "auto"})
    assert lab.status().updates["critic"] >= 100
