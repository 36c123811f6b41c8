"""Stable-Baselines3's published settings, and the models that they make.

The tuned values are the RL Zoo's, from `hyperparams/` in DLR-RM/rl-baselines3-zoo, where some
are listed under an earlier version of the environment. Whatever is not named is the default.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks import peers


@dataclass(frozen=True)
class Linear:
    """Falls from `start` to zero over the course of training."""

    start: float

    def __call__(self, remaining: float) -> float:
        return self.start * remaining


@dataclass(frozen=True)
class Peer:
    algorithm: str
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)  # of the model
    policy: Mapping[str, Any] = field(default_factory=dict, hash=False)  # its `policy_kwargs`
    envs: int = 1
    has_array_envs: bool = False  # those that rollcast steps, in place of its own loop
    network: str = "MlpPolicy"
    normalize: bool = False  # observations
    normalize_rewards: bool = True  # along with them
    action_noise: float = 0.0
    tuned_steps: int = 0  # the length of its schedules, where that is more than a row's steps
    recipe: str = ""  # take the environment and every setting from this recipe of rollcast's

    def make(self, env: str, library: str, seed: int) -> Any:
        if self.recipe:
            return peers.with_settings_of(self.recipe)(library, seed)

        import torch
        from stable_baselines3.common.noise import NormalActionNoise
        from stable_baselines3.common.vec_env import VecNormalize

        from benchmarks.vector_env import make_envs

        settings, policy = dict(self.settings), dict(self.policy)
        envs = make_envs(env, self.envs, seed, has_array_envs=self.has_array_envs)
        if self.normalize:
            envs = VecNormalize(envs, norm_reward=self.normalize_rewards, gamma=settings["gamma"])
        if self.action_noise:
            spread = np.full(envs.action_space.shape, self.action_noise)
            settings["action_noise"] = NormalActionNoise(np.zeros_like(spread), spread)
        if "activation_fn" in policy:
            policy["activation_fn"] = getattr(torch.nn, policy["activation_fn"])
        model = getattr(peers.library(library), self.algorithm)
        return model(self.network, envs, policy_kwargs=policy, seed=seed, device="cpu", **settings)


# On MuJoCo the Zoo adds only 10,000 random steps, which would be a fifth or more of a short row.
SAC_DEFAULTS = Peer("SAC")
SAC_PENDULUM = Peer("SAC", {"learning_rate": 1e-3})
SAC_LANDER = Peer(
    "SAC",
    {"learning_rate": Linear(7.3e-4), "tau": 0.01, "learning_starts": 10_000},
    {"net_arch": [400, 300]},
    tuned_steps=500_000,
)

TD3_PENDULUM = Peer(
    "TD3",
    {
        "learning_rate": 1e-3,
        "gamma": 0.98,
        "buffer_size": 200_000,
        "learning_starts": 10_000,
        "train_freq": (1, "episode"),
        "gradient_steps": -1,
    },
    {"net_arch": [400, 300]},
    action_noise=0.1,
)

DQN_CARTPOLE = Peer(
    "DQN",
    {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1_000,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
    },
    {"net_arch": [256, 256]},
)
DQN_ACROBOT_AND_LANDER = Peer(
    "DQN",
    {
        "learning_rate": 6.3e-4,
        "batch_size": 128,
        "buffer_size": 50_000,
        "learning_starts": 0,
        "target_update_interval": 250,
        "train_freq": 4,
        "gradient_steps": -1,
        "exploration_fraction": 0.12,
        "exploration_final_eps": 0.1,
    },
    {"net_arch": [256, 256]},
)

PPO_CARTPOLE = Peer(
    "PPO",
    {
        "learning_rate": Linear(1e-3),
        "n_steps": 32,
        "batch_size": 256,
        "n_epochs": 20,
        "gamma": 0.98,
        "gae_lambda": 0.8,
        "clip_range": Linear(0.2),
    },
    envs=8,
)
_WIDE_POLICY = {
    "net_arch": [256, 256],
    "activation_fn": "ReLU",
    "log_std_init": -2,
    "ortho_init": False,
}
PPO_HALFCHEETAH = Peer(
    "PPO",
    {
        "learning_rate": 2.0633e-5,
        "n_steps": 512,
        "batch_size": 64,
        "n_epochs": 20,
        "gamma": 0.98,
        "gae_lambda": 0.92,
        "clip_range": 0.1,
        "ent_coef": 0.000401762,
        "vf_coef": 0.58096,
        "max_grad_norm": 0.8,
    },
    _WIDE_POLICY,
    normalize=True,
)
PPO_HOPPER = Peer(
    "PPO",
    {
        "learning_rate": 9.80828e-5,
        "n_steps": 512,
        "batch_size": 32,
        "n_epochs": 5,
        "gamma": 0.999,
        "gae_lambda": 0.99,
        "clip_range": 0.2,
        "ent_coef": 0.00229519,
        "vf_coef": 0.835671,
        "max_grad_norm": 0.7,
    },
    _WIDE_POLICY,
    normalize=True,
)
PPO_WALKER = Peer(
    "PPO",
    {
        "learning_rate": 5.05041e-5,
        "n_steps": 512,
        "batch_size": 32,
        "n_epochs": 20,
        "gamma": 0.99,
        "gae_lambda": 0.95,
        "clip_range": 0.1,
        "ent_coef": 0.000585045,
        "vf_coef": 0.871923,
        "max_grad_norm": 1,
    },
    normalize=True,
)
