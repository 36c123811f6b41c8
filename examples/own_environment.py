"""Train SAC on your own Gymnasium environment: python examples/own_environment.py"""

import gymnasium
import numpy as np

import rollcast


class Thermostat(gymnasium.Env):
    """Keep a room at 21 °C for 25 steps, while it loses heat to the outside."""

    observation_space = gymnasium.spaces.Box(-20, 80, (2,))  # °C inside and outside
    action_space = gymnasium.spaces.Box(0, 5, (1,))  # the heater's power, in kW

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.inside = self.np_random.uniform(17, 25)
        self.outside = self.np_random.uniform(0, 15)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.inside += float(action[0]) - 0.1 * (self.inside - self.outside)
        self.steps += 1
        reward = -abs(self.inside - 21)
        return self.observe(), reward, False, self.steps == 25, {}

    def observe(self):
        return np.array([self.inside, self.outside], np.float32)


def mean_error(act):
    """How far the room is from 21 °C, on average, over 20 episodes."""
    env, errors = Thermostat(), []
    for seed in range(20):
        observation, _ = env.reset(seed=seed)
        truncated = False
        while not truncated:
            observation, reward, _, truncated, _ = env.step(act(observation))
            errors.append(-reward)
    return np.mean(errors)


if __name__ == "__main__":
    run_dir = rollcast.train(
        env=Thermostat,
        algo="sac",
        steps=1_500,
        seed=0,
        run_dir="runs/thermostat",
        in_process=True,  # so a breakpoint() in step() works, and a seed repeats its run
        overrides={
            "algo.hidden": [32, 32],
            "algo.batch_size": 64,
            "algo.warmup_steps": 300,
            "algo.gamma": 0.8,
            "algo.policy_lr": 3e-3,
            "algo.critic_lr": 3e-3,
            "algo.temperature": 0.05,
        },
    )
    policy = rollcast.load_policy(run_dir)
    print(f"Error at half power: {mean_error(lambda _: [2.5]):.2f} °C")
    print(f"Error after training: {mean_error(policy.act):.2f} °C")
