"""The contract of a policy network, and the network that an artefact's tensors belong to."""

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture, Artefact
from rollcast.shared.errors import UserError
from rollcast.shared.networks.distributions import Distribution
from rollcast.shared.networks.encoders.building import build_encoder
from rollcast.shared.networks.heads import build_head
from rollcast.shared.networks.layers import Encoder, Observation, evaluating
from rollcast.shared.networks.weights import load_weights

State = dict[str, Tensor]  # what a policy remembers within an episode, with a row for each agent

CAUTIOUS_STD = 0.2  # for a policy that is already good, in a head that has not learnt to explore


class PolicyNetwork(nn.Module):
    """An encoder and a head. Scaling is inside it, so it takes observations as they are."""

    def __init__(
        self, architecture: Architecture, *, shared_encoder: Encoder | None = None
    ) -> None:
        """A `shared_encoder` is a critic's. The policy reads its features and does not train it."""
        super().__init__()
        self._is_encoder_shared = shared_encoder is not None
        if shared_encoder is None:
            self.encoder = build_encoder(architecture)
        else:  # not as a submodule, so that it is trained, averaged and stored once, by its owner
            object.__setattr__(self, "encoder", shared_encoder)
        self.head = build_head(self.encoder.size, architecture)

    def initial_state(self, batch_size: int) -> State:
        """For the first step of an episode. A policy without memory has nothing in it."""
        return {}

    def forward(
        self, observation: Observation, state: State | None = None
    ) -> tuple[Distribution, State]:
        """The distribution of actions, and the next state. No `state` means the initial one."""
        if self._is_encoder_shared:
            with torch.no_grad(), evaluating(self.encoder):
                features = self.encoder(observation)
        else:
            features = self.encoder(observation)
        return self.head(features), state or self.initial_state(features.shape[0])

    def whole(self) -> nn.Module:
        """All that it acts with, a shared encoder included, under an artefact's names."""
        return nn.ModuleDict({"encoder": self.encoder, "head": self.head})

    def set_std(self, std: float) -> None:
        self.head.set_std(std)

    def after_step(self) -> None:
        """Its optimiser calls this after each step, for a torso that constrains its weights."""
        self.head.after_step()


def network_of(artefact: Artefact) -> PolicyNetwork:
    """It is in evaluation mode, ready to act."""
    with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
        network = PolicyNetwork(artefact.architecture)
    load_weights(network, artefact.tensors)
    return network.eval()


def converted(artefact: Artefact, architecture: Architecture) -> PolicyNetwork:
    """A network with the architecture's head, whose most likely actions are the artefact's."""
    source = network_of(artefact)
    source.head.mute_ignored(source.encoder)
    if architecture.head == artefact.architecture.head:
        return source
    network = PolicyNetwork(architecture)
    network.encoder.load_state_dict(source.encoder.state_dict())
    if not network.head.copy_mode(source.head):
        raise UserError(
            f"init.policy: the head {architecture.head} cannot take over the actions of that "
            f"policy's head, {artefact.architecture.head}. Start from a run of this algorithm."
        )
    network.set_std(CAUTIOUS_STD)
    return network.eval()
