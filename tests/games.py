"""Games of several agents whose right answers are known, and scripts that play them."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Game(ParallelEnv):
    metadata = {"name": "game"}
    render_mode = None
    seen = spaces.Box(-np.inf, np.inf, (2,))
    done = spaces.Box(-1, 1, (1,))

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.done

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.steps, self.agents = 0, list(self.possible_agents)
        return self.begin(), {}


class Comings(Game):
    """Each observes (its number, the step). In 6 steps, agents end in every way and one joins."""

    possible_agents = ["stays_0", "dies-1", "vanishes2", "slips_3", "joins_4"]

    def begin(self):
        self.agents.remove("joins_4")
        return self._observe() | {"common": "not an agent"}

    def step(self, actions):
        assert actions.keys() == set(self.agents)
        self.steps += 1
        if self.steps == 3:
            self.agents.remove("vanishes2")
            self.agents.append("joins_4")
        seen = self._observe()
        terminated = {agent: agent == "dies-1" and self.steps == 2 for agent in seen}
        truncated = dict.fromkeys(seen, self.steps == 6)
        self.agents = [agent for agent in seen if not (terminated[agent] or truncated[agent])]
        if self.steps == 4:
            self.agents.remove("slips_3")  # with an observation, and no flag
        return seen, dict.fromkeys(seen, 1), terminated, truncated, {}

    def _observe(self):
        return {agent: np.array([int(agent[-1]), self.steps]) for agent in self.agents}


class Duel(Game):
    """Both see a number, and the nearer guess wins. Left's miss counts `handicap` more."""

    possible_agents = ["left_0", "right_0"]
    state_space = spaces.Box(-1, 1, (1,))

    def __init__(self, handicap=0.0):
        self._handicap = handicap

    def begin(self):
        self._number = self.random.uniform(-0.8, 0.8)
        return dict.fromkeys(self.agents, np.array([self._number, self._handicap]))

    def state(self):
        return np.array([self._number])

    def step(self, actions):
        misses = {agent: abs(action.item() - self._number) for agent, action in actions.items()}
        left_wins = misses["left_0"] + self._handicap < misses["right_0"]
        words = ["win", "loss"] if left_wins else ["loss", "win"]
        infos = {agent: {"outcome": word} for agent, word in zip(self.agents, words, strict=True)}
        seen, self.agents = dict.fromkeys(misses, np.zeros(2)), []
        rewards = {agent: -miss for agent, miss in misses.items()}
        return seen, rewards, dict.fromkeys(seen, True), dict.fromkeys(seen, False), infos


class DuelWithReasons(Duel):
    def step(self, actions):
        *rest, infos = super().step(actions)
        return *rest, {agent: info | {"end_reason": "guessed"} for agent, info in infos.items()}


class ChoosingDuel(Duel):
    def action_space(self, agent):
        return spaces.Discrete(2)


def far_off(observation):
    return observation[0] - 0.4 * np.sign(observation[0])


def exact(observation):
    return observation[0]


class Mismatched(Duel):
    possible_agents = ["player_0", "player_1"]

    def action_space(self, agent):
        return self.done if agent == "player_0" else spaces.Discrete(2)


class Hurdle(gymnasium.Env):
    """One agent, which sees the stage's height and wins by acting above it, or has no outcome."""

    observation_space = spaces.Box(-9, 9, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, height=0.0):
        self._height = np.array([height], np.float32)

    def reset(self, *, seed=None, options=None):
        return self._height, {}

    def step(self, action):
        return self._height, 0, True, False, {"outcome": True} if action > self._height else {}
