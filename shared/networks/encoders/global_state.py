"""What a critic sees beyond the policy's features: the global state, if the run has one."""

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.spec import STATE
from rollcast.shared.networks.encoders.flat import as_rows, part_for
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.windows import present


class GlobalStateEncoder(nn.Module):
    """The agent's own features stay, since teammates' rewards differ (arXiv 2103.01955)."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        state = architecture.spec.state
        self.state = part_for(STATE, state, architecture) if state else None
        self.size = self.state.size if self.state else 0

    def forward(self, features: Tensor, observation: Observation) -> Tensor:
        if self.state is None:
            return features
        return torch.cat([features, self.state(as_rows(present(observation, STATE)))], dim=1)
