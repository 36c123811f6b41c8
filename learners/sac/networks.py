"""SAC's policy, for Box and for Discrete actions. One half trains it, and the other has a copy."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.gaussian import GaussianHead
from rollcast.shared.networks.policy import HEADS
from rollcast.shared.networks.twins import TwinCritic

# Of log n. At the 0.98 of arXiv 1910.07207, a policy that prefers any action is below its target.
_DISCRETE_ENTROPY_SHARE = 0.5
# Between equally good choices entropy stays high at any temperature, which would fall for ever.
_DISCRETE_TEMPERATURES = (1e-4, 1e2)


class Trial(NamedTuple):
    """What the policy does in a batch of states, and what the critics make of it."""

    q: Tensor  # [twin, batch]
    log_pi: Tensor
    actions: Tensor


class SoftPolicy(nn.Module):
    """The policy, and the temperature that prices its entropy."""

    def __init__(self, features: int, settings: SacSettings, architecture: Architecture) -> None:
        super().__init__()
        self.head = HEADS[architecture.head](features, architecture)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature or 1)))
        self._fixed = None if settings.tune_temperature else settings.temperature
        self.measured_scale = 1.0  # of the rewards, in whose own units a fixed temperature is
        action = architecture.spec.action
        self._is_discrete = bool(action.choices)
        if settings.target_entropy != "auto":
            self.target_entropy = settings.target_entropy
        elif self._is_discrete:
            self.target_entropy = _DISCRETE_ENTROPY_SHARE * math.log(action.choices[0])
        else:
            self.target_entropy = -action.size
        # The entropy of choices is never negative, so its bonus would also pay for staying alive.
        # That widens the gaps in Q, which raises the temperature, which raises the bonus.
        self.unpaid_entropy = self.target_entropy if self._is_discrete else 0.0

    @property
    def temperature(self) -> Tensor:
        tuned = self.log_temperature.detach().exp()
        if self._fixed is None:
            return tuned
        return torch.full_like(tuned, self._fixed * self.measured_scale)

    @torch.no_grad()
    def scale_temperature(self, factor: float) -> None:
        self.log_temperature.add_(math.log(factor))

    @torch.no_grad()
    def bound_temperature(self) -> None:
        if self._is_discrete:
            self.log_temperature.clamp_(*map(math.log, _DISCRETE_TEMPERATURES))

    def trial(self, features: Tensor, critic: TwinCritic, view: Tensor) -> Trial:
        """One reparameterised sample in a Box, and the exact expectation over Discrete choices."""
        if isinstance(self.head, GaussianHead):
            actions, log_pi = self.head.sample(features)
            return Trial(critic(view, actions), log_pi, actions)
        log_pi = self.head.layers(features).log_softmax(dim=1)
        # The twins' mean: their minimum errs by as much as choices differ (arXiv 2209.10081).
        pi, q = log_pi.exp(), critic.twins(view).mean(dim=0)
        likeliest = log_pi.argmax(dim=1, keepdim=True)
        return Trial((pi * q).sum(dim=1).expand(2, -1), (pi * log_pi).sum(dim=1), likeliest)
