"""Two Q-functions, and the encoder whose features the policy uses too."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.encoders import build_encoder
from rollcast.shared.networks.layers import MlpEnsemble, Observation
from rollcast.shared.networks.overview import Overview


class Sight(NamedTuple):
    features: Tensor  # for the policy
    view: Tensor  # for the Q-functions: those, and any global state


class TwinCritic(nn.Module):
    """A Box action is an input. For a Discrete one, there is an output for each choice."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        action = architecture.spec.action
        self.encoder = build_encoder(architecture)
        self.overview = Overview(architecture)
        self._is_discrete = bool(action.choices)
        inputs = self.encoder.size + self.overview.size + (0 if self._is_discrete else action.size)
        self.twins = MlpEnsemble(2, inputs, architecture.hidden, sum(action.choices) or 1)

    def scale_values(self, factor: float) -> None:
        self.twins.scale_outputs(factor)

    def see(self, observation: Observation) -> Sight:
        features = self.encoder(observation)
        return Sight(features, self.overview(features, observation))

    def forward(self, view: Tensor, action: Tensor) -> Tensor:
        """Q-values of shape [twin, batch]."""
        if self._is_discrete:
            q: Tensor = self.twins(view).gather(2, action.expand(2, -1, -1))
        else:
            q = self.twins(torch.cat([view, action], dim=1))
        return q.squeeze(2)
