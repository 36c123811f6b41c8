"""A peer's environments: stepped in turn, as its manual has it, or as arrays, as by rollcast."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv

_CARTPOLE = "CartPole-v1"


def make_envs(name: str, count: int, seed: int, *, has_array_envs: bool) -> VecEnv:
    if not has_array_envs:
        return make_vec_env(name, count, seed, env_kwargs={"render_mode": None})
    if name != _CARTPOLE:
        raise ValueError(f"only {_CARTPOLE} can be stepped as arrays, and this is {name}")
    return CartPoles(count)


class CartPoles(VecEnv):
    """It resets an episode in the step that ends it, as the peer expects."""

    def __init__(self, count: int) -> None:
        envs = self._envs = gymnasium.make_vec(_CARTPOLE, count, "vector_entry_point")
        assert isinstance(envs, CartPoleVectorEnv)
        super().__init__(count, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        return self._envs.reset(seed=self._seeds[0])[0]

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        envs = self._envs
        observations, rewards, terminated, truncated, _ = envs.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in rewards]
        for index in np.flatnonzero(truncated & ~terminated):
            last = observations[index].copy()
            infos[index] = {"TimeLimit.truncated": True, "terminal_observation": last}
        if (ended := terminated | truncated).any():
            observations[ended] = envs.np_random.uniform(envs.low, envs.high, (ended.sum(), 4))
            envs.state[:, ended] = observations[ended].T
            envs.steps[ended], envs.prev_done[ended] = 0, False
        return observations, rewards, ended, infos

    def close(self) -> None:
        self._envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._envs, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._envs, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        return [getattr(self._envs, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs
