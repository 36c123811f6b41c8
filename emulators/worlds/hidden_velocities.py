"""CartPole and Pendulum without their velocities, which a policy needs memory to solve."""

from typing import Any

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation

Env = gymnasium.Env[Any, Any]


def cartpole(**kwargs: Any) -> Env:
    return _only(CartPoleEnv(**kwargs), [0, 2])


def pendulum(**kwargs: Any) -> Env:
    return _only(PendulumEnv(**kwargs), [0, 1])


def _only(env: Env, kept: list[int]) -> Env:
    whole = env.observation_space
    assert isinstance(whole, Box)
    return TransformObservation(
        env, lambda seen: seen[kept], Box(whole.low[kept], whole.high[kept])
    )
