"""The contract of a distribution.

Actions have the shape [batch, action size]. A Box's numbers are in [-1, 1], and a choice is an
index from 0. Log-probabilities and entropies have the shape [batch].
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from torch import Tensor

Random = np.random.Generator | None


class Distribution(ABC):
    @abstractmethod
    def sample(self, random: Random = None) -> Tensor:
        """Actors pass their own generator. Without one, it draws from torch's."""

    @abstractmethod
    def mode(self) -> Tensor:
        """The action that evaluation takes."""

    @abstractmethod
    def log_prob(self, action: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self) -> Tensor: ...

    def sample_with_log_prob(self) -> tuple[Tensor, Tensor]:
        action = self.sample()
        return action, self.log_prob(action)

    def masked(self, legal: Tensor) -> "Distribution":
        """The same, over only the `legal` choices, of shape [batch, number, choice]."""
        raise NotImplementedError


@dataclass
class Deterministic(Distribution):
    action: Tensor

    def sample(self, random: Random = None) -> Tensor:
        return self.action

    def mode(self) -> Tensor:
        return self.action

    def log_prob(self, action: Tensor) -> Tensor:
        return (action == self.action).all(dim=-1).log()

    def entropy(self) -> Tensor:
        return self.action.new_zeros(len(self.action))
