"""What a critic sees beyond the policy's features: the global state, if the run has one."""

import torch
from torch import Tensor, nn

from rollcast.shared.artefact import Blueprint
from rollcast.shared.networks.flat import as_rows, part_for
from rollcast.shared.networks.layers import Observation
from rollcast.shared.spec import STATE


class Overview(nn.Module):
    """The agent's own features stay, since teammates' rewards differ (arXiv 2103.01955)."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        state = blueprint.spec.state
        self.state = part_for(STATE, state, blueprint) if state else None
        self.size = self.state.size if self.state else 0

    def forward(self, features: Tensor, observation: Observation) -> Tensor:
        if self.state is None:
            return features
        return torch.cat([features, self.state(as_rows(observation[STATE]))], dim=1)
