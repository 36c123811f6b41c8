"""The tanh-squashed Gaussian policy of SAC (Haarnoja and others, arXiv 1812.05905)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from rollcast.shared.artefact import Blueprint
from rollcast.shared.networks.layers import mlp


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The action tanh(μ + σ·ε) and its log-probability, differentiable in μ and σ."""
    unsquashed = mean + log_std.exp() * noise
    log_gaussian = -0.5 * (noise.square() + math.log(2 * math.pi)) - log_std
    # log(1 − tanh²u), written so that it stays finite where tanh u rounds to ±1.
    log_slope = 2 * (math.log(2) - unsquashed - softplus(-2 * unsquashed))
    return unsquashed.tanh(), (log_gaussian - log_slope).sum(dim=-1)


class GaussianHead(nn.Module):
    """From features to actions in [-1, 1]."""

    def __init__(self, features: int, blueprint: Blueprint) -> None:
        super().__init__()
        self.layers = mlp(features, blueprint.hidden, 2 * blueprint.spec.action.size)
        self._log_std_bounds = blueprint.log_std_bounds

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.layers(features).chunk(2, dim=-1)
        return mean, log_std.clamp(*self._log_std_bounds)

    def sample(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self(features)
        return squashed_sample(mean, log_std, torch.randn_like(mean))

    def act(self, features: Tensor, noise: Tensor | None) -> Tensor:
        """The most likely action, or the one that standard normal `noise` selects."""
        mean, log_std = self(features)
        return torch.tanh(mean if noise is None else mean + log_std.exp() * noise)
