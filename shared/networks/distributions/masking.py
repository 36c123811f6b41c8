"""Keeps a distribution to the choices that an observation's action mask allows."""

import torch
from torch import nn

from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.distributions.categorical import ChoiceTable
from rollcast.shared.networks.encoders.flat import as_rows
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.windows import present


class Masking(nn.Module):
    """A mask that allows nothing, as at the end of an episode, is taken to allow everything."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        self._names = spec.action_mask
        self.table = ChoiceTable(spec.action.choices)

    def forward(self, pi: Distribution, observation: Observation) -> Distribution:
        flags = [as_rows(present(observation, name)).float() for name in self._names]
        allowed = self.table(torch.cat(flags, dim=1), 0.0)
        is_empty = allowed.sum(dim=2, keepdim=True) == 0
        return pi.masked((allowed > 0) | (is_empty & self.table.exists))
