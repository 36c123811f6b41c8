"""The network that a blueprint describes, and that an artefact's tensors belong to."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture, Artefact, HeadName
from rollcast.shared.networks.categorical import CategoricalHead
from rollcast.shared.networks.encoders import build_encoder
from rollcast.shared.networks.gaussian import ClippedHead, GaussianHead
from rollcast.shared.networks.head import DeterministicHead, Head
from rollcast.shared.networks.layers import Observation, load_weights

HEADS: dict[HeadName, Callable[[int, Architecture], Head]] = {
    "gaussian": GaussianHead,
    "deterministic": DeterministicHead,
    "clipped": ClippedHead,
    "categorical": CategoricalHead,
}

CAUTIOUS_STD = 0.2  # for a policy that is already good, in a head that has not learnt to explore


class PolicyNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.encoder = build_encoder(architecture)
        self.head = HEADS[architecture.head](self.encoder.size, architecture)

    def forward(self, observation: Observation) -> Tensor:
        """The outputs, from which the head chooses an action."""
        outputs: Tensor = self.head.layers(self.encoder(observation))
        return outputs


def network_of(artefact: Artefact) -> PolicyNetwork:
    with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
        network = PolicyNetwork(artefact.architecture)
    load_weights(network, artefact.tensors)
    return network


@torch.no_grad()
def converted(artefact: Artefact, architecture: Architecture) -> PolicyNetwork:
    """A network with the blueprint's head, whose most likely actions are the artefact's."""
    source = network_of(artefact)
    source.encoder.mute_ignored(source.head.layers[0].get_parameter("weight"))
    if architecture.head == artefact.architecture.head:
        return source
    network = PolicyNetwork(architecture)
    network.encoder.load_state_dict(source.encoder.state_dict())
    ours, theirs, size = network.head, source.head, architecture.spec.action.size
    ours.layers[:-1].load_state_dict(theirs.layers[:-1].state_dict())
    ours.last.weight[:size], ours.last.bias[:size] = (
        theirs.last.weight[:size],
        theirs.last.bias[:size],
    )
    ours.narrow(CAUTIOUS_STD)
    return network
