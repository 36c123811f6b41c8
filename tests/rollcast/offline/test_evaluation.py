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
    ("env_id", "script"),
    [("CartPole-v1", lean), ("Pendulum-v1", drift), ("FrozenLake-v1", go_down)],
    ids=["in a batch, of uneven lengths", "in a batch, of one length", "random in its steps"],
)
def test_a_seeds_episodes_are_those_of_a_loop_over_one_environment(lab, env_id, script):
    env, returns, lengths = gymnasium.make(env_id), np.zeros(40), np.zeros(40, int)
    for episode in range(40):
        (observation, _), ends = env.reset(seed=None if episode else 7), [False]
        while not any(ends):
            observation, reward, *ends, _ = env.step(script(observation))
            returns[episode] += reward
            lengths[episode] += 1

    flags = f"--env={env_id}", f"--scripted={__file__}:{script.__name__}", "--seed=7"
    score = lab.json("eval", *flags, "--episodes=40", "--json")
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
