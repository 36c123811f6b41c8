"""Gaussian noise that each slot keeps for a few steps, so that exploration gets somewhere."""

import numpy as np

from rollcast.shared.records import Array


class HeldNoise:
    """A draw is held for k steps, up to `longest`, with a probability in proportion to 1/k²."""

    def __init__(self, slots: int, size: int, longest: int, random: np.random.Generator) -> None:
        self._random = random
        self._noise = np.zeros((slots, size), np.float32)
        self._steps_left = np.zeros(slots, int)
        weights = np.arange(1, longest + 1) ** -2.0
        self._cumulative = weights.cumsum() / weights.sum()

    def next(self, slots: Array) -> Array:
        if len(due := slots[self._steps_left[slots] == 0]):
            self._noise[due] = self._random.standard_normal(self._noise[due].shape)
            self._steps_left[due] = 1 + self._cumulative.searchsorted(self._random.random(len(due)))
        self._steps_left[slots] -= 1
        noise: Array = self._noise[slots]
        return noise

    def reset(self, slots: Array) -> None:
        self._steps_left[slots] = 0
