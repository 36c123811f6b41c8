"""The value function, which learns in units of its own whatever the scale of the returns."""

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.encoders import build_encoder
from rollcast.shared.networks.layers import Observation, mlp
from rollcast.shared.networks.overview import Overview

_RESCALE_RATE = 0.2  # for each rollout
_SMALLEST_SCALE = 1e-2


class ValueNetwork(nn.Module):
    """V = shift + scale·MLP, by PopArt (van Hasselt and others, arXiv 1602.07714)."""

    shift: Tensor
    scale: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.encoder = build_encoder(architecture)
        self.overview = Overview(architecture)
        self.layers = mlp(self.encoder.size + self.overview.size, architecture.hidden, 1)
        self.register_buffer("shift", torch.zeros(()))
        self.register_buffer("scale", torch.ones(()))

    def scale_values(self, factor: float) -> None:
        self.shift.mul_(factor)
        self.scale.mul_(factor)

    def forward(self, observation: Observation) -> Tensor:
        view = self.overview(self.encoder(observation), observation)
        standardised: Tensor = self.layers(view).squeeze(1)
        return self.shift + self.scale * standardised

    @torch.no_grad()
    def rescale(self, targets: Tensor) -> None:
        """Move the units towards those of `targets`, and the last layer so that V is unchanged."""
        shift = self.shift.lerp(targets.mean(), _RESCALE_RATE)
        variance = self.scale.square().lerp((targets - shift).square().mean(), _RESCALE_RATE)
        scale = variance.sqrt().clamp(min=_SMALLEST_SCALE)
        if scale.isfinite():  # or the updates that follow will be skipped
            weight, bias = self.layers[-1].parameters()
            weight.mul_(self.scale / scale)
            bias.copy_((self.scale * bias + self.shift - shift) / scale)
            self.shift.copy_(shift)
            self.scale.copy_(scale)
