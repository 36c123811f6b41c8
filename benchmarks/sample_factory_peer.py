"""Prints Sample Factory's steps a second on the `ppo-large` row of `update_rate`.

It needs NumPy 1, so this runs in a virtual environment of its own and imports nothing of rollcast.
Its arguments are about how many seconds to run for, and then any flags of Sample Factory's.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.train import run_rl

ENVS = 512
USUAL_RATE = 250_000  # Sample Factory ignores its limit in seconds, so it gets one in steps
SETTINGS = {
    "env": "CartPole",
    "device": "cpu",
    "batched_sampling": True,
    "rollout": 32,
    "batch_size": 4_096,
    "num_batches_per_epoch": 4,
    "num_epochs": 2,
    "use_rnn": False,
    "recurrence": 1,
    "nonlinearity": "relu",
    "actor_critic_share_weights": False,
    "decorrelate_envs_on_one_worker": False,
    "set_workers_cpu_affinity": False,
}


class CartPoles(gymnasium.Env):
    """Gymnasium's array-based CartPole, as one environment with many agents. It logs its steps."""

    is_multiagent = True

    def __init__(self, name: str, cfg: Any, env_config: Any, render_mode: Any = None) -> None:
        self.num_agents = ENVS // (cfg.num_workers * cfg.num_envs_per_worker)
        self._envs = CartPoleVectorEnv(self.num_agents)
        self.observation_space = self._envs.single_observation_space
        self.action_space = self._envs.single_action_space
        self._log = Path(cfg.train_dir, "steps").open("a", buffering=1)  # noqa: SIM115

    def reset(self, **_: Any) -> Any:
        return self._envs.reset()[0], {}

    def step(self, actions: Any) -> Any:
        print(time.monotonic(), self.num_agents, file=self._log)
        return self._envs.step(np.asarray(actions).reshape(-1))


def main() -> None:
    seconds, *flags = sys.argv[1:]
    register_env("CartPole", CartPoles)
    with tempfile.TemporaryDirectory() as folder:
        length = {"train_dir": folder, "train_for_env_steps": USUAL_RATE * int(seconds)}
        arguments = [f"--{key}={value}" for key, value in (SETTINGS | length).items()]
        arguments += ["--encoder_mlp_layers", "64", "64", *flags]
        run_rl(parse_full_cfg(parse_sf_args(arguments)[0], arguments))
        times, steps = np.loadtxt(Path(folder, "steps"), unpack=True)
    first = len(times) // 4  # that is timed
    print(steps[first + 1 :].sum() / (times[-1] - times[first]))


if __name__ == "__main__":
    main()
