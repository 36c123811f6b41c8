"""The dimensions of a state that can be laid along the ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import Array

_MAX_NUMBERS = 128  # that are offered
_MARGIN = 0.1  # of an axis's range, beyond what has been seen


@dataclass
class Axis:
    """A number of the observation, or the angle whose cosine and sine start at that number."""

    leaf: str
    index: int
    is_angle: bool = False
    low: float = np.inf
    high: float = -np.inf

    @property
    def name(self) -> str:
        number = f"{self.leaf}[{self.index}]"
        return f"angle of {self.leaf}[{self.index}:{self.index + 2}]" if self.is_angle else number

    def overlaps(self, other: "Axis") -> bool:
        """Whether they share a number, so that a surface over both would be false."""
        first, second = sorted((self, other), key=lambda axis: (axis.index, not axis.is_angle))
        return self.leaf == other.leaf and second.index <= first.index + first.is_angle

    def read(self, observations: Array) -> Array:
        numbers = _numbers(observations, self.leaf)[:, self.index :].astype(float)
        return np.arctan2(numbers[:, 1], numbers[:, 0]) if self.is_angle else numbers[:, 0]

    def write(self, observations: Array, values: Array) -> None:
        parts = [np.cos(values), np.sin(values)] if self.is_angle else [values]
        numbers = _numbers(observations, self.leaf).copy()
        numbers[:, self.index : self.index + len(parts)] = np.transpose(parts)
        observations[self.leaf] = numbers.reshape(observations[self.leaf].shape)

    def cover(self, observations: Array) -> None:
        """Grow to hold them."""
        values = self.read(observations)
        if self.is_angle:
            self.low, self.high = -np.pi, np.pi
        elif values.min() < self.low or values.max() > self.high:
            low, high = min(self.low, values.min()), max(self.high, values.max())
            margin = _MARGIN * (high - low or 1)
            self.low = min(self.low, values.min() - margin)
            self.high = max(self.high, values.max() + margin)


def numbers_of(spec: PolicySpec) -> list[Axis]:
    """None of an image's, which has no two that would tell anything."""
    leaves = [] if spec.images else spec.boxes
    axes = (Axis(name, index) for name in leaves for index in range(spec.leaves[name].size))
    return list(islice(axes, _MAX_NUMBERS))


def axes_of(spec: PolicySpec, sample: Array) -> list[Axis]:
    """Angles come first, and their cosines and sines last."""
    angles, parts, numbers = [], [], numbers_of(spec)
    for cos, sin in pairwise(numbers):
        if cos.leaf == sin.leaf and cos not in parts and _is_a_circle(cos, sin, sample):
            angles.append(Axis(cos.leaf, cos.index, is_angle=True))
            parts += [cos, sin]
    axes = [*angles, *(each for each in numbers if each not in parts), *parts]
    for axis in axes:
        axis.cover(sample)
    return axes


def on_ground(axes: Sequence[Axis], values: Array) -> Array:
    """From the two axes' own units, in the last dimension, to [0, 1]."""
    low, high = np.transpose([(axis.low, axis.high) for axis in axes])
    shares: Array = ((values - low) / (high - low)).clip(0, 1)
    return shares


def _is_a_circle(cos: Axis, sin: Axis, sample: Array) -> bool:
    x, y = cos.read(sample), sin.read(sample)
    return np.allclose(np.hypot(x, y), 1, atol=1e-4) and bool((x * y).any())  # not one-hot


def _numbers(observations: Array, leaf: str) -> Array:
    return observations[leaf].reshape(len(observations), -1)
