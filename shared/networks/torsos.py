"""The layers between a policy's encoder and its outputs."""

import itertools

from torch import nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.arithmetic import AcceleratedLinear
from rollcast.shared.networks.layers import mlp
from rollcast.shared.networks.residual import ResidualTorso

_NARROWEST = 64  # that halving may leave a block


def build_torso(features: int, architecture: Architecture, outputs: int) -> nn.Sequential:
    """Its last layer is always a plain linear one, so any head can take over any torso."""
    hidden = architecture.hidden
    if architecture.torso == "residual":
        widths = [max(width // 2, min(width, _NARROWEST)) for width in hidden]  # of the critic's
        return nn.Sequential(ResidualTorso(features, widths), nn.Linear(widths[-1], outputs))
    if architecture.torso == "layer_norm":
        layers: list[nn.Module] = []
        for before, after in itertools.pairwise((features, *hidden)):
            layers += [AcceleratedLinear(before, after), nn.LayerNorm(after), nn.ReLU(inplace=True)]
        return nn.Sequential(*layers, nn.Linear(hidden[-1], outputs))
    return mlp(features, hidden, outputs)
