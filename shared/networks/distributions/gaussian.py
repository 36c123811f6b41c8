"""Distributions over the numbers of a Box."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from rollcast.shared.networks.distributions.base import Distribution, Random

_FAR = 1e3  # beyond any draw, in half action ranges
_NEARLY_ONE = 1 - 1e-6
_LOG_CONSTANTS = 0.5 * math.log(2 * math.pi) + 2 * math.log(2)  # the Gaussian's and the slope's


@dataclass
class SquashedGaussian(Distribution):
    """tanh(μ + σ·ε), as in appendix C of arXiv 1812.05905. Samples are differentiable."""

    mean: Tensor
    log_std: Tensor

    def sample(self, random: Random = None) -> Tensor:
        return self.with_noise(_normal(self.mean, random))

    def with_noise(self, noise: Tensor) -> Tensor:
        """The sample for that ε."""
        return torch.addcmul(self.mean, self.log_std.exp(), noise).tanh()

    def mode(self) -> Tensor:
        return self.mean.tanh()

    def log_prob(self, action: Tensor) -> Tensor:
        unsquashed = action.clamp(-_NEARLY_ONE, _NEARLY_ONE).atanh()
        return self._log_prob(unsquashed, (unsquashed - self.mean) / self.log_std.exp())

    def entropy(self) -> Tensor:
        """It has no closed form, so this is an estimate from one sample."""
        return -self.sample_with_log_prob()[1]

    def sample_with_log_prob(self) -> tuple[Tensor, Tensor]:
        """Exact even for an action that has rounded to ±1."""
        noise = torch.randn_like(self.mean)
        unsquashed = torch.addcmul(self.mean, self.log_std.exp(), noise)
        return unsquashed.tanh(), self._log_prob(unsquashed, noise)

    def _log_prob(self, unsquashed: Tensor, noise: Tensor) -> Tensor:
        # log(1 − tanh²u) = 2·(log 2 + u − softplus 2u), which is finite where tanh u rounds to ±1.
        half_log_slope = torch.sub(unsquashed, softplus(unsquashed, beta=2), alpha=2)  # less log 2
        surprise = torch.add(self.log_std, half_log_slope, alpha=2).addcmul(noise, noise, value=0.5)
        return -self.mean.shape[-1] * _LOG_CONSTANTS - surprise.sum(dim=-1)


@dataclass
class ClippedGaussian(Distribution):
    """clip(μ + σ·ε, −1, 1), whose bounds have all the mass beyond them.

    So the action that the environment got is all that must be stored (Fujita and Maeda, arXiv
    1802.07564).
    """

    mean: Tensor
    log_std: Tensor
    half_bin: Tensor | None = None  # of each number that the environment rounds, and otherwise 0

    def sample(self, random: Random = None) -> Tensor:
        return (self.mean + self.log_std.exp() * _normal(self.mean, random)).clamp(-1, 1)

    def mode(self) -> Tensor:
        return self.mean

    def log_prob(self, action: Tensor) -> Tensor:
        z = (action - self.mean) / self.log_std.exp()
        density = -0.5 * (z.square() + math.log(2 * math.pi)) - self.log_std
        log_pi = torch.where(action.abs() >= 1, torch.special.log_ndtr(-z * action.sign()), density)
        if self.half_bin is not None:
            is_rounded = self.half_bin > 0
            log_mass = self._log_mass(action, torch.where(is_rounded, self.half_bin, 1))
            log_pi = torch.where(is_rounded, log_mass, log_pi)
        return log_pi.sum(dim=-1)

    def entropy(self) -> Tensor:
        """Of the Gaussian before it is clipped."""
        entropy = (self.log_std + 0.5 * math.log(2 * math.pi * math.e)).sum(dim=-1)
        return entropy.expand(len(self.mean))

    def _log_mass(self, action: Tensor, half_bin: Tensor) -> Tensor:
        """Of the bin that rounds to the action. The outer bins have the tails too."""
        action, mean = action.double(), self.mean.double()  # a bin may be far narrower than σ
        lower = torch.where(action - half_bin < -1, -_FAR, action - half_bin)
        upper = torch.where(action + half_bin > 1, _FAR, action + half_bin)
        # Mirrored into the lower tail, where the difference of two probabilities keeps its digits.
        distance, radius = ((lower + upper) / 2 - mean).abs(), (upper - lower) / 2
        near, far = (
            torch.special.log_ndtr((edge - distance) / self.log_std.exp())
            for edge in (radius, -radius)
        )
        log_mass: Tensor = near + torch.log(-torch.expm1(far - near))
        return log_mass.float()


def _normal(like: Tensor, random: Random) -> Tensor:
    if random:
        return torch.from_numpy(random.standard_normal(like.shape, np.float32))
    return torch.randn_like(like)
