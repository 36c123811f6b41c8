"""Train PPO with your own encoder of observations: python examples/own_encoder.py"""

import gymnasium
import numpy as np
from torch import nn

import rollcast

RAYS = 24


class FindTheGap(gymnasium.Env):
    """A noisy lidar sees a wall with one gap. Say if it is to the left, ahead or to the right."""

    observation_space = gymnasium.spaces.Dict({"ranges": gymnasium.spaces.Box(0, 10, (RAYS,))})
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gap = self.np_random.integers(RAYS)
        self.ranges = self.np_random.uniform(1, 2, RAYS).astype(np.float32)
        self.ranges[self.gap] = 10
        return {"ranges": self.ranges}, {}

    def step(self, action):
        reward = float(action == 3 * self.gap // RAYS)
        return {"ranges": self.ranges}, reward, True, False, {}


class Lidar(nn.Module):
    """Made from the observation's shapes, and called with a batch of it, unscaled."""

    def __init__(self, shapes):
        super().__init__()
        self.scan = nn.Sequential(nn.Conv1d(1, 4, 3, padding=1), nn.ReLU(), nn.Flatten())

    def forward(self, observation):
        ranges = observation["ranges"] / 10
        return self.scan(ranges.unsqueeze(1))  # [batch, features]


# rollcast imports this file for the encoder, so training goes under a main guard.
if __name__ == "__main__":
    run_dir = rollcast.train(
        env=FindTheGap,
        algo="ppo",
        steps=4_096,
        seed=0,
        run_dir="runs/find-the-gap",
        in_process=True,
        overrides={
            "algo.encoder": f"{__file__}:Lidar",
            "algo.hidden": [32],
            "algo.rollout_steps": 256,
            "algo.batch_size": 64,
            "algo.epochs": 5,
            "algo.policy_lr": 5e-3,
            "actors.envs": 16,
        },
    )
    policy, env = rollcast.load_policy(run_dir, checkpoint="latest"), FindTheGap()
    rewards = [env.step(policy.act(env.reset(seed=seed)[0]))[1] for seed in range(200)]
    print("Gaps found by guessing: 33%")
    print(f"Gaps found after training: {np.mean(rewards):.0%}")
