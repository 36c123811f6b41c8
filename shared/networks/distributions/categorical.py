"""Distributions over choices."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from rollcast.shared.data.masks import choice_table
from rollcast.shared.networks.distributions.base import Distribution, Random

NEVER = -1e9  # a logit that is finite, so that 0·log 0 is 0


@dataclass
class Categorical(Distribution):
    """An independent choice for each number of the action. A Discrete action has one."""

    logits: Tensor  # [batch, number, choice]

    @property
    def probs(self) -> Tensor:
        return self.logits.softmax(dim=2)

    @property
    def max_entropy(self) -> Tensor:
        """That of choosing evenly among what is legal."""
        counts: Tensor = (self.logits > NEVER / 2).sum(dim=2)
        return counts.log().sum(dim=1)

    def sample(self, random: Random = None) -> Tensor:
        """The largest logit, with Gumbel noise added, is a draw from the softmax."""
        if random:
            # `random.gumbel` takes three times as long. These draws are float64, since one in
            # float32 can be exactly 0, and its infinite noise would beat a mask.
            noise = torch.from_numpy(-np.log(random.standard_exponential(self.logits.shape)))
        else:
            noise = -torch.empty_like(self.logits).exponential_().log()
        return (self.logits + noise).argmax(dim=2)

    def mode(self) -> Tensor:
        return self.logits.argmax(dim=2)

    def log_prob(self, action: Tensor) -> Tensor:
        return self._log_probs().gather(2, action.unsqueeze(2)).sum(dim=(1, 2))

    def entropy(self) -> Tensor:
        log_probs = self._log_probs()
        return -(log_probs.exp() * log_probs).sum(dim=(1, 2))

    def masked(self, legal: Tensor) -> "Categorical":
        return Categorical(torch.where(legal, self.logits, NEVER))

    def _log_probs(self) -> Tensor:
        """torch vectorises along the last axis, where a few choices would leave it idle."""
        return self.logits.movedim(2, 0).log_softmax(dim=0).movedim(0, 2)


class ChoiceTable(nn.Module):
    """From a value for each choice of each number in turn, to [batch, number, choice]."""

    index: Tensor
    exists: Tensor

    def __init__(self, choices: tuple[int, ...]) -> None:
        super().__init__()
        self._is_ragged = len(set(choices)) > 1
        for name, array in zip(("index", "exists"), choice_table(choices), strict=True):
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def forward(self, values: Tensor, padding: float) -> Tensor:
        if self._is_ragged:
            return torch.where(self.exists, values[:, self.index], padding)
        return values.reshape(-1, *self.index.shape)
