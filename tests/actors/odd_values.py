"""Environments whose values are not finite or do not fit, and scripts that note what they see."""

from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from tests.games import Game


class Gauge(gymnasium.Env):
    """Reads (its age from 1, the last action), for 4 steps, of which the last costs 100.

    In the episodes that `every` divides, `field` is NaN at the ages in `bad`.
    """

    observation_space = spaces.Box(-9, 9, (2,))
    action_space = spaces.Box(1, 9, (1,))

    def __init__(self, bad=(), field="observation", terminates=True, every=1):
        self._bad, self._field, self._terminates, self._every = bad, field, terminates, every
        self._episodes = 0

    def reset(self, *, seed=None, options=None):
        self._age, self._episodes = 1, self._episodes + 1
        return self._spoilt("observation", np.float32([1, 0])), {}

    def step(self, action):
        self._age += 1
        is_over = self._age == 5
        seen = self._spoilt("observation", np.float32([self._age, action[0]]))
        reward = self._spoilt("reward", -100.0 if is_over else 1.0)
        return seen, reward, is_over and self._terminates, is_over, {}

    def _spoilt(self, field, value):
        is_due = self._age in self._bad and self._episodes % self._every == 0
        return value * np.nan if is_due and field == self._field else value


def twice_the_age(observation):
    with Path("seen").open("a") as file:
        file.write(f"{observation[0]:g} ")
    return 2 * observation[:1]


class Plank(gymnasium.Env):
    """Its third step is off the end of its space."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, terminates=True):
        self._terminates = terminates

    def reset(self, *, seed=None, options=None):
        self._place = 0
        return 0, {}

    def step(self, action):
        self._place += 1
        is_off = self._place == 3
        return self._place, -7 * is_off, is_off and self._terminates, is_off, {}


class Planks(VectorEnv):
    """One plank as a vector, in any autoreset mode."""

    num_envs = 1
    single_observation_space, single_action_space = Plank.observation_space, Plank.action_space

    def __init__(self, mode, terminates=True):
        self._plank, self._is_over = Plank(terminates), False
        self.metadata = {"autoreset_mode": AutoresetMode(mode)}

    def reset(self, *, seed=None, options=None):
        self._is_over = False
        return np.array([self._plank.reset()[0]]), {}

    def step(self, actions):
        if self._is_over:
            return self.reset()[0], [0], [False], [False], {}
        place, reward, terminated, self._is_over, _ = self._plank.step(actions[0])
        rest = [reward], [terminated], [self._is_over]
        if self._is_over and self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP:
            return self.reset()[0], *rest, {"final_obs": [place]}
        return np.array([place]), *rest, {}


class Turns(Game):
    """Each observes (0, the step): `hare` at every step, `snail` at every third. Each pays 1.

    At the end only those in `flagged` get the flag `ending`. With `hare_dies`, it does so at once.
    """

    possible_agents = ["hare", "snail"]
    state_space = spaces.Box(0, 9, (1,), np.uint8)

    def __init__(self, length=6, ending="truncated", flagged=possible_agents, **oddities):
        self._length, self._ending, self._flagged = length, ending, flagged
        self._oddities = oddities

    def begin(self):
        return self._observe()

    def state(self):
        return [self._oddities.get("state", 0)]

    def step(self, actions):
        assert actions.keys() == self._asked
        self.steps += 1
        rewards = dict.fromkeys(self._oddities.get("paid", self.agents), 1)
        flags = {"terminated": {}, "truncated": {}}
        if self._oddities.get("hare_dies") and self.steps == 1:
            flags["terminated"]["hare"], self.agents = True, ["snail"]
        seen = self._observe()
        if self.steps == self._length:
            flags[self._ending], self.agents = dict.fromkeys(self._flagged, True), []
        infos = {"hare": {"outcome": self._oddities.get("outcome")}}
        return seen, rewards, flags["terminated"], flags["truncated"], infos

    def _observe(self):
        self._asked = {each for each in self.agents if each == "hare" or self.steps % 3 == 0}
        return {agent: np.array([0, self.steps]) for agent in self._asked}
