"""A distribution over actions that have both numbers and choices."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from rollcast.shared.networks.distributions.base import Distribution, Random
from rollcast.shared.networks.distributions.categorical import Categorical


@dataclass
class Hybrid(Distribution):
    """The two are independent. An action has the numbers, and then the indices as floats."""

    numbers: Distribution
    choices: Categorical

    def sample(self, random: Random = None) -> Tensor:
        return joined(self.numbers.sample(random), self.choices.sample(random))

    def mode(self) -> Tensor:
        return joined(self.numbers.mode(), self.choices.mode())

    def log_prob(self, action: Tensor) -> Tensor:
        numbers, choices = self.split(action)
        return self.numbers.log_prob(numbers) + self.choices.log_prob(choices)

    def entropy(self) -> Tensor:
        return self.numbers.entropy() + self.choices.entropy()

    def masked(self, legal: Tensor) -> "Hybrid":
        return replace(self, choices=self.choices.masked(legal))

    def split(self, action: Tensor) -> tuple[Tensor, Tensor]:
        count = self.choices.logits.shape[1]
        return action[:, :-count], action[:, -count:].long()


def joined(numbers: Tensor, choices: Tensor) -> Tensor:
    return torch.cat([numbers, choices.to(numbers.dtype)], dim=-1)


def factors(pi: Distribution, action: Tensor) -> list[tuple[Distribution, Tensor]]:
    """Distributions that are each over numbers or over choices, with their share of the action."""
    if isinstance(pi, Hybrid):
        return list(zip((pi.numbers, pi.choices), pi.split(action), strict=True))
    return [(pi, action)]
