"""What a critic sees beyond the policy's features: the global state, if the run has one."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from rollcast.shared.artefact import Blueprint
from rollcast.shared.bundle import Moments
from rollcast.shared.networks.flat import Standardised, as_rows, part_for
from rollcast.shared.networks.layers import Observation
from rollcast.shared.spec import STATE


class Overview(nn.Module):
    """The agent's own features stay, since teammates' rewards differ (arXiv 2103.01955)."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        state = blueprint.spec.state
        self.state = part_for(state, blueprint) if state else None
        self.size = self.state.size if self.state else 0

    def adopt(self, moments: Mapping[str, Moments]) -> None:
        if isinstance(self.state, Standardised) and STATE in moments:
            self.state.adopt(moments[STATE])

    def forward(self, features: Tensor, observation: Observation) -> Tensor:
        if self.state is None:
            return features
        return torch.cat([features, self.state(as_rows(observation[STATE]))], dim=1)
