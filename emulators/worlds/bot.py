"""What a built-in opponent is."""

from abc import ABC, abstractmethod

import numpy as np

from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import Array


class Bot(ABC):
    """A script that acts for many slots at once, and sees only their observations."""

    @abstractmethod
    def __init__(self, spec: PolicySpec, random: np.random.Generator) -> None: ...

    @abstractmethod
    def act(self, slots: Array, observations: Array) -> Array: ...

    @abstractmethod
    def reset(self, slots: Array) -> None: ...
