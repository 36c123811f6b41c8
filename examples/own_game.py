"""Self-play on your own turn-based game, with illegal moves: python examples/own_game.py

Then play it: rollcast eval runs/nim --env examples/own_game.py:Nim --against human
"""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

import rollcast

STICKS = 10


class Nim(AECEnv):
    """Take one, two or three sticks. Whoever takes the last wins."""

    metadata = {"render_modes": ["ansi"]}
    possible_agents = ["first", "second"]

    def observation_space(self, agent):
        return spaces.Discrete(STICKS + 1)

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def observe(self, agent):
        return self.sticks

    def render(self):
        return "| " * self.sticks

    def reset(self, seed=None, options=None):
        self.sticks, self.agents = STICKS, list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.hand_to("first")

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        other = "second" if agent == "first" else "first"
        self.sticks -= action
        if not self.sticks:
            self.rewards = {agent: 1, other: -1}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.hand_to(other)

    def hand_to(self, agent):
        self.agent_selection = agent
        self.infos = {each: {"action_mask": legal_moves(self.sticks)} for each in self.agents}


def legal_moves(sticks):
    return np.arange(1, 4) <= sticks


if __name__ == "__main__":
    quick = {"algo.hidden": [32], "algo.batch_size": 32, "algo.critic_lr": 5e-3, "actors.envs": 8}
    run_dir = rollcast.train(env=Nim, steps=3_000, run_dir="runs/nim", overrides=quick)
    policy = rollcast.load_policy(run_dir)
    left = [n - int(policy.act(n, action_mask=legal_moves(n))) for n in (10, 7, 6, 5, 3, 2)]
    print(f"From 10, 7, 6, 5, 3 and 2 sticks it leaves {left}. A multiple of four wins.")
