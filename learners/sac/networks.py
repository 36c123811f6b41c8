"""SAC's two modules of weights. Each half trains one, and holds a copy of the other."""

import math

import torch
from torch import Tensor, nn

from rollcast.shared.artefact import Blueprint
from rollcast.shared.config.algorithms import SacSettings
from rollcast.shared.networks.encoders import ENCODERS
from rollcast.shared.networks.gaussian import GaussianHead
from rollcast.shared.networks.layers import MlpEnsemble


class TwinCritic(nn.Module):
    """Two Q-functions, and the encoder whose features the policy uses too."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.encoder = ENCODERS[blueprint.encoder](blueprint)
        inputs = self.encoder.size + blueprint.spec.action.size
        self.twins = MlpEnsemble(2, inputs, blueprint.hidden, 1)

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """Q-values of shape [twin, batch]."""
        q: Tensor = self.twins(torch.cat([features, action], dim=1))
        return q.squeeze(2)


class SoftPolicy(nn.Module):
    """The policy, and the temperature that prices its entropy."""

    def __init__(self, features: int, settings: SacSettings, blueprint: Blueprint) -> None:
        super().__init__()
        self.head = GaussianHead(features, blueprint)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature or 1)))
        self._fixed = None if settings.tune_temperature else settings.temperature

    @property
    def temperature(self) -> Tensor:
        tuned = self.log_temperature.detach().exp()
        return tuned if self._fixed is None else torch.full_like(tuned, self._fixed)


def build_networks(settings: SacSettings, blueprint: Blueprint) -> tuple[TwinCritic, SoftPolicy]:
    critic = TwinCritic(blueprint)
    return critic, SoftPolicy(critic.encoder.size, settings, blueprint)
