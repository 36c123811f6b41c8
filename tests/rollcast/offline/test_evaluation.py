"""Evaluations play several episodes at once, where that is safe."""

import gymnasium
import numpy as np
import pytest

from rollcast.shared.config.layers import resolve


def lean(observation):
    return int(observation[2] > 0)


def go_down(observation):
    return 1


def drift(observation):
    return np.array([0.2], np.float32)


@pytest.mark.parametrize(
    ("env_id", "script", "most"),
    [
        pytest.param("CartPole-v1", lean, 500, id="in a batch, of uneven lengths"),
        pytest.param("CartPole-v1", lean, 40, id="in a batch, of which some are cut off"),
        pytest.param("Pendulum-v1", drift, 500, id="in a batch, of one length"),
        pytest.param("Pendulum-v1", drift, 10, id="in a batch, of which all are cut off"),
        pytest.param("FrozenLake-v1", go_down, 500, id="random in its steps"),
    ],
)
def test_a_seeds_episodes_are_those_of_a_loop_over_one_environment(lab, env_id, script, most):
    env, returns, lengths = gymnasium.make(env_id), np.zeros(70), np.zeros(70, int)
    for episode in range(70):
        (observation, _), ends = env.reset(seed=None if episode else 7), [False]
        while not any(ends) and lengths[episode] < most:
            observation, reward, *ends, _ = env.step(script(observation))
            returns[episode] += reward
            lengths[episode] += 1

    flags = f"--env={env_id}", f"--scripted={__file__}:{script.__name__}", "--seed=7", "--json"
    score = lab.json("eval", *flags, "--episodes=70", f"--set=eval.max_episode_steps={most}")
    assert score["lengths"] == lengths.tolist()
    assert score["returns"] == pytest.approx(returns.tolist())


@pytest.mark.parametrize(
    ("settings", "envs"),
    [
        ({}, 10),
        ({"eval.episodes": 100}, 25),
        ({"eval.episodes": 100, "actors.envs": 64}, 50),
        ({"env.id": "mine.py:make"}, 1),
        ({"env.id": "mine.py:make", "actors.envs": 8}, 5),
    ],
)
def test_only_a_librarys_environment_gets_more_copies_than_an_actor_has(settings, envs):
    assert resolve(settings).env_kind.envs_per_evaluator == envs
