"""What a policy's head is: an MLP, and a way of choosing an action from its outputs."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.layers import mlp
from rollcast.shared.records import Array


class Head(nn.Module, ABC):
    """For a Box, the first outputs are μ, and the most likely action is tanh μ in every head.

    That is what lets one algorithm start from another's policy.
    """

    def __init__(self, features: int, architecture: Architecture, outputs: int) -> None:
        super().__init__()
        self.layers = mlp(features, architecture.hidden, outputs)
        self.action_size = architecture.spec.action.size

    @abstractmethod
    def choose(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        """The most likely action, or the one that `noise` selects."""

    def noise(self, random: np.random.Generator, count: int) -> Array:
        return random.standard_normal((count, self.action_size), np.float32)

    def judge(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The action's log-probability and the entropy, in heads that learn on-policy."""
        raise NotImplementedError

    def narrow(self, std: float) -> None:
        """Explore by about this much, where that is a setting of the head's own."""

    @property
    def last(self) -> nn.Linear:
        layer = self.layers[-1]
        assert isinstance(layer, nn.Linear)
        return layer

    @torch.no_grad()
    def start_undecided(self) -> None:
        """Make the outputs nearly zero, whatever the observation."""
        self.last.weight.mul_(0.01)
        self.last.bias.zero_()


class DeterministicHead(Head):
    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, architecture.spec.action.size)

    def forward(self, features: Tensor) -> Tensor:
        return self.choose(self.layers(features), None)

    def choose(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        return outputs.tanh()
