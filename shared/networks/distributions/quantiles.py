"""What a policy that is its own critic returns: quantiles of returns, and choices by them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from rollcast.shared.networks.distributions.base import Distribution, Random
from rollcast.shared.networks.distributions.categorical import Categorical

TEMPERATURE = 0.03  # of the softmax over Q (Vieillard and others, arXiv 2007.14430)

_MOST_QUANTILES, _FEWEST_QUANTILES = 32, 2
_MOST_OUTPUTS = 4_096


def quantiles_for(choices: int) -> int:
    """Fewer for very many choices, each of which has its own."""
    return max(_FEWEST_QUANTILES, min(_MOST_QUANTILES, _MOST_OUTPUTS // choices))


@dataclass
class QuantileValues(Distribution):
    """It chooses by softmax(Q/τ), or with probability ε at random. Its mode has the largest Q."""

    z: Tensor  # [batch, choice, quantile]: the distribution of each choice's return
    epsilon: Tensor
    legal: Tensor | None = None  # [batch, 1, choice]

    @property
    def q(self) -> Tensor:
        return self.z.mean(dim=2)

    @property
    def is_legal(self) -> Tensor:
        """[batch, choice]"""
        if self.legal is None:
            return self.z.new_ones(self.z.shape[:2], dtype=torch.bool)
        return self.legal.squeeze(1)

    @property
    def soft(self) -> Categorical:
        """Without ε."""
        return self._over_legal((self.q / TEMPERATURE).unsqueeze(1))

    def sample(self, random: Random = None) -> Tensor:
        return self._mixture.sample(random)

    def mode(self) -> Tensor:
        return self._over_legal(self.q.unsqueeze(1)).mode()

    def log_prob(self, action: Tensor) -> Tensor:
        return self._mixture.log_prob(action)

    def entropy(self) -> Tensor:
        return self._mixture.entropy()

    def masked(self, legal: Tensor) -> "QuantileValues":
        return replace(self, legal=legal)

    def _over_legal(self, logits: Tensor) -> Categorical:
        return Categorical(logits) if self.legal is None else Categorical(logits).masked(self.legal)

    @property
    def _mixture(self) -> Categorical:
        chosen = self.soft.logits.log_softmax(dim=2) + (-self.epsilon).log1p()
        count = self.z.shape[1] if self.legal is None else self.legal.sum(dim=2, keepdim=True)
        return self._over_legal(torch.logaddexp(chosen, (self.epsilon / count).log()))
