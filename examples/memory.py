"""A policy with memory and a Dict action, exported to ONNX: python examples/memory.py

It needs the `onnx` extra, and onnxruntime.
"""

import subprocess
import sys

import gymnasium
import numpy as np
import onnxruntime
from gymnasium import spaces

import rollcast


class Waiter(gymnasium.Env):
    """An order is given once: tea or coffee, and how full. It is served two steps later."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Dict(drink=spaces.Discrete(2), level=spaces.Box(0, 1, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.drink, self.level = self.np_random.integers(2), self.np_random.uniform(0.1, 0.9)
        self.steps = 0
        return np.float32([2 * self.drink - 1, self.level]), {}

    def step(self, action):
        self.steps += 1
        is_served = self.steps == 3
        tip = (action["drink"] == self.drink) * (1 - abs(action["level"].item() - self.level))
        return np.zeros(2, np.float32), is_served * tip, is_served, False, {}


def tip_for(session, seed):
    env = Waiter()
    (observation, _), is_served = env.reset(seed=seed), False
    state = np.zeros((1, session.get_inputs()[-1].shape[1]), np.float32)
    while not is_served:
        drinks, levels, state = session.run(
            ["action/drink", "action/level", "next_state"],
            {"observation": observation[None], "state": state},
        )
        observation, tip, is_served, _, _ = env.step({"drink": drinks[0], "level": levels[0]})
    return tip


if __name__ == "__main__":
    settings = {"algo.memory": "gru", "algo.burn_in": 2, "algo.policy_lr": 3e-3, "actors.envs": 32}
    run_dir = rollcast.train(
        env=Waiter, algo="ppo", steps=12_000, run_dir="runs/waiter", overrides=settings
    )
    onnx = run_dir / "waiter.onnx"
    subprocess.run(
        [sys.executable, "-m", "rollcast", "export", run_dir, "--onnx", onnx], check=True
    )
    session = onnxruntime.InferenceSession(onnx)
    print(f"Mean tip: {np.mean([tip_for(session, seed) for seed in range(100)]):.2f}")
