"""The network that a blueprint describes, and that an artefact's tensors belong to."""

from torch import Tensor, nn

from rollcast.shared.artefact import Blueprint
from rollcast.shared.networks.encoders import ENCODERS, Observation
from rollcast.shared.networks.gaussian import GaussianHead

HEADS = {"gaussian": GaussianHead}


class PolicyNetwork(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.encoder = ENCODERS[blueprint.encoder](blueprint)
        self.head = HEADS[blueprint.head](self.encoder.size, blueprint)

    def forward(self, observation: Observation, noise: Tensor | None = None) -> Tensor:
        return self.head.act(self.encoder(observation), noise)
