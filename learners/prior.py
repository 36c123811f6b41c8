"""Keeps a policy near the one that its run started from, while the new critics know little.

A good policy seldom fails, so its steps cannot show a critic what other actions would cost. The
pull fades, as in kickstarting (Schmitt and others, arXiv 1803.03835).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from rollcast.shared.config.schema import InitSettings
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.distributions.hybrid import factors
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.policy import PolicyNetwork

_NEGLIGIBLE = 1e-3
_SHARE_OF_Q = 0.1


def prior_weight(steps: int, init: InitSettings) -> float:
    """After that many steps of the run."""
    if not init.pull_steps:
        return 0.0
    weight: float = 0.5 ** (max(0, steps - init.hold_steps) / init.pull_steps)
    return weight if weight > _NEGLIGIBLE else 0.0


@dataclass(frozen=True)
class Prior:
    policy: PolicyNetwork
    weight: float

    def imitation(self, pi: Distribution, observation: Observation) -> Tensor:
        """How far `pi` is from the prior's most likely actions, times the weight."""
        with torch.no_grad():
            action: Tensor = self.policy(observation)[0].mode()
        distances = [
            (factor.mode() - own).abs() if own.is_floating_point() else -factor.log_prob(own)
            for factor, own in factors(pi, action)
        ]
        return self.weight * torch.stack([each.mean() for each in distances]).sum()

    def loss(self, pi: Distribution, observation: Observation, q: Tensor) -> Tensor:
        """To add to a loss that is in the units of `q`, whose errors grow with it."""
        return _SHARE_OF_Q * q.detach().abs().mean() * self.imitation(pi, observation)
