"""Gaussian policies: squashed for SAC (arXiv 1812.05905), and clipped for PPO."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from rollcast.shared.artefact import Blueprint
from rollcast.shared.networks.head import Head

_FIRST_LOG_STD = -0.5
_LOG_CONSTANTS = 0.5 * math.log(2 * math.pi) + 2 * math.log(2)  # the Gaussian's and the slope's


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The action tanh(μ + σ·ε) and its log-probability, differentiable in μ and σ."""
    unsquashed = torch.addcmul(mean, log_std.exp(), noise)
    # log(1 − tanh²u) = 2·(log 2 + u − softplus 2u), which stays finite where tanh u rounds to ±1.
    half_log_slope = torch.sub(unsquashed, softplus(unsquashed, beta=2), alpha=2)  # less log 2
    surprise = torch.add(log_std, half_log_slope, alpha=2).addcmul(noise, noise, value=0.5)
    return unsquashed.tanh(), -mean.shape[-1] * _LOG_CONSTANTS - surprise.sum(dim=-1)


class GaussianHead(Head):
    """tanh(μ + σ·ε), where σ depends on the observation."""

    def __init__(self, features: int, blueprint: Blueprint) -> None:
        super().__init__(features, blueprint, 2 * blueprint.spec.action.size)
        self._log_std_bounds = blueprint.log_std_bounds

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.parted(self.layers(features))

    def sample(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.forward(features)
        return squashed_sample(mean, log_std, torch.randn_like(mean))

    def choose(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        mean, log_std = self.parted(outputs)
        return torch.tanh(mean if noise is None else mean + log_std.exp() * noise)

    @torch.no_grad()
    def narrow(self, std: float) -> None:
        self.last.weight[self.action_size :] = 0
        self.last.bias[self.action_size :] = math.log(std)

    def parted(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = outputs.chunk(2, dim=-1)
        return mean, log_std.clamp(*self._log_std_bounds)


def clipped_log_prob(mean: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
    """Of clip(mean + σ·ε, −1, 1), in which each bound has all the mass of the tail beyond it.

    So the action that the environment got is all that must be stored (Fujita and Maeda, arXiv
    1802.07564).
    """
    z = (action - mean) / log_std.exp()
    density = -0.5 * (z.square() + math.log(2 * math.pi)) - log_std
    tail: Tensor = torch.special.log_ndtr(-z * action.sign())
    return torch.where(action.abs() >= 1, tail, density).sum(dim=-1)


class ClippedHead(Head):
    """clip(tanh μ + σ·ε), where σ is learnt but the same for every observation."""

    def __init__(self, features: int, blueprint: Blueprint) -> None:
        super().__init__(features, blueprint, blueprint.spec.action.size)
        self.log_std = nn.Parameter(torch.full((self.action_size,), _FIRST_LOG_STD))
        self.start_undecided()

    def choose(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        mean = outputs.tanh()
        return mean if noise is None else (mean + self.log_std.exp() * noise).clamp(-1, 1)

    def judge(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The entropy is that of the Gaussian before it is clipped."""
        entropy = (self.log_std + 0.5 * math.log(2 * math.pi * math.e)).sum()
        return clipped_log_prob(outputs.tanh(), self.log_std, action), entropy

    @torch.no_grad()
    def narrow(self, std: float) -> None:
        self.log_std.fill_(math.log(std))
