"""The policy for Discrete, MultiDiscrete and MultiBinary actions: independent choices."""

import numpy as np
import torch
from torch import Tensor

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.head import Head
from rollcast.shared.records import Array

_NEVER = -1e9  # a logit that is finite, so that 0·log 0 is 0


class CategoricalHead(Head):
    """Its outputs are the logits of each number of the action in turn."""

    place: Tensor
    padding: Tensor

    def __init__(self, features: int, architecture: Architecture) -> None:
        counts = torch.tensor(architecture.spec.action.choices)
        super().__init__(features, architecture, int(counts.sum()))
        self.start_undecided()
        self._shape = (self.action_size, int(counts.max()))
        self._is_ragged = bool((counts < counts.max()).any())
        choice, starts = torch.arange(self._shape[1]), counts.cumsum(0) - counts
        exists = choice < counts[:, None]
        self.register_buffer("place", (starts[:, None] + choice) * exists, persistent=False)
        self.register_buffer("padding", _NEVER * ~exists, persistent=False)

    def logits(self, outputs: Tensor) -> Tensor:
        """Of shape [batch, number, choice]."""
        if self._is_ragged:
            return outputs[:, self.place] + self.padding
        return outputs.reshape(-1, *self._shape)

    def choose(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        logits = self.logits(outputs)
        return (logits if noise is None else logits + noise).argmax(dim=2)

    def noise(self, random: np.random.Generator, count: int) -> Array:
        """The largest logit, with Gumbel noise added, is a draw from the softmax."""
        return random.gumbel(size=(count, *self._shape)).astype(np.float32)

    def judge(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        log_pi = self.logits(outputs).log_softmax(dim=2)
        entropy = -(log_pi.exp() * log_pi).sum(dim=(1, 2))
        return log_pi.gather(2, action.unsqueeze(2)).sum(dim=(1, 2)), entropy
