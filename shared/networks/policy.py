"""The contract of a policy network, and the network that an artefact's tensors belong to."""

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture, Artefact
from rollcast.shared.errors import UserError
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.distributions.masking import Masking
from rollcast.shared.networks.encoders.building import build_encoder
from rollcast.shared.networks.encoders.memory import Recurrent
from rollcast.shared.networks.heads import build_head
from rollcast.shared.networks.layers import Encoder, Observation, evaluating
from rollcast.shared.networks.weights import load_weights

State = dict[str, Tensor]  # what a policy remembers within an episode, with a row for each agent
MEMORY = "memory"  # its only key

CAUTIOUS_STD = 0.2  # for a policy that is already good, in a head that has not learnt to explore


class PolicyNetwork(nn.Module):
    """An encoder and a head. Scaling, action masks and memory are all inside it."""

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
        self.masking = Masking(architecture.spec) if architecture.spec.action_mask else None

    def initial_state(self, batch_size: int) -> State:
        """For the first step of an episode. A policy without memory has nothing in it."""
        if not isinstance(self.encoder, Recurrent):
            return {}
        return {
            MEMORY: next(self.encoder.parameters()).new_zeros(batch_size, self.encoder.state_size)
        }

    def forward(
        self, observation: Observation, state: State | None = None
    ) -> tuple[Distribution, State]:
        """The distribution of actions, and the next state, in which its mode has been taken.

        A learner gives no state and gets none: its batches have each step's past in them.
        """
        if self._is_encoder_shared:
            with torch.no_grad(), evaluating(self.encoder):
                features, state = self._encoded(observation, state)
        else:
            features, state = self._encoded(observation, state)
        pi = self.head(features)
        if self.masking:
            pi = self.masking(pi, observation)
        return pi, state and self.after(pi.mode(), state)

    def after(self, action: Tensor, state: State) -> State:
        """The next state, if this action is taken in place of the mode."""
        if not isinstance(self.encoder, Recurrent):
            return state
        return {MEMORY: self.encoder.with_action(state[MEMORY], action)}

    def _encoded(self, observation: Observation, state: State | None) -> tuple[Tensor, State]:
        if not (state and isinstance(self.encoder, Recurrent)):
            return self.encoder(observation), {}
        features, memory = self.encoder.step(observation, state[MEMORY])
        return features, {MEMORY: memory}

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
