"""Small environments in which learning goes wrong, each in its own way."""

import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Guess(gymnasium.Env):
    """Five steps, each rewarded for an action near the number that is shown."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, length=5, is_rewarded=True, is_blind=False, seconds=0.0):
        self._seconds = seconds
        self._length, self._is_rewarded, self._is_blind = length, is_rewarded, is_blind

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._draw(), {}

    def step(self, action):
        time.sleep(self._seconds)
        reward = -abs(action[0] - self._number) * self._is_rewarded
        self._steps += 1
        return self._draw(), reward, self._steps == self._length, False, {}

    def _draw(self):
        self._number = self.np_random.uniform(-0.5, 0.5)
        return np.float32([0 if self._is_blind else self._number])


class Spiky(Guess):
    """One reward in 25 is huge."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 1e9 * (self.np_random.random() < 0.04), *rest


class FlatOut(Guess):
    """Not hopeless at all: the highest action is the best."""

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, action[0], *rest


class Alternate(gymnasium.Env):
    """It pays for changing the action, and does not show the last. Only chance can do that."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps, self._last = 0, None
        return self._light(), {}

    def step(self, action):
        reward, self._last = float(action != self._last), action
        self._steps += 1
        return self._light(), reward, False, self._steps == 20, {}

    def _light(self):
        return np.float32([self._steps == 0])
