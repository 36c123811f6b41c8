"""Gaussian policies: squashed for SAC (arXiv 1812.05905), and clipped for PPO."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.networks.head import Head

_FIRST_LOG_STD = -0.5
_FAR = 1e3  # beyond any draw, in half action ranges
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

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, 2 * architecture.spec.action.size)
        self._log_std_bounds = architecture.log_std_bounds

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
    """Of each number of clip(mean + σ·ε, −1, 1), whose bounds have all the mass beyond them.

    So the action that the environment got is all that must be stored (Fujita and Maeda, arXiv
    1802.07564).
    """
    z = (action - mean) / log_std.exp()
    density = -0.5 * (z.square() + math.log(2 * math.pi)) - log_std
    tail: Tensor = torch.special.log_ndtr(-z * action.sign())
    return torch.where(action.abs() >= 1, tail, density)


def rounded_log_prob(mean: Tensor, log_std: Tensor, action: Tensor, half_bin: Tensor) -> Tensor:
    """The mass of the bin that rounds to the action. The outer bins have the tails too."""
    lower = torch.where(action - half_bin < -1, -_FAR, action - half_bin)
    upper = torch.where(action + half_bin > 1, _FAR, action + half_bin)
    # Mirrored into the lower tail, where the difference of two probabilities keeps its digits.
    centre, radius = (lower + upper) / 2 - mean, (upper - lower) / 2
    near, far = (
        torch.special.log_ndtr((edge - centre.abs()) / log_std.exp()) for edge in (radius, -radius)
    )
    log_mass: Tensor = near + torch.log(-torch.expm1(far - near))
    return log_mass


class ClippedHead(Head):
    """clip(tanh μ + σ·ε), where σ is learnt but the same for every observation."""

    half_bin: Tensor

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, architecture.spec.action.size)
        self.log_std = nn.Parameter(torch.full((self.action_size,), _FIRST_LOG_STD))
        self.start_undecided()
        half_bins = ActionCodec(architecture.spec.action).half_bins
        self._is_rounded = bool(half_bins.any())
        self.register_buffer("half_bin", torch.from_numpy(half_bins), persistent=False)

    def choose(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        mean = outputs.tanh()
        return mean if noise is None else (mean + self.log_std.exp() * noise).clamp(-1, 1)

    def judge(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The entropy is that of the Gaussian before it is clipped."""
        entropy = (self.log_std + 0.5 * math.log(2 * math.pi * math.e)).sum()
        log_pi = clipped_log_prob(mean := outputs.tanh(), self.log_std, action)
        if self._is_rounded:  # in double precision, since a bin may be far narrower than σ
            is_rounded = self.half_bin > 0
            half_bin = torch.where(is_rounded, self.half_bin, 1)
            log_mass = rounded_log_prob(mean.double(), self.log_std, action.double(), half_bin)
            log_pi = torch.where(is_rounded, log_mass.float(), log_pi)
        return log_pi.sum(dim=-1), entropy

    @torch.no_grad()
    def narrow(self, std: float) -> None:
        self.log_std.fill_(math.log(std))
