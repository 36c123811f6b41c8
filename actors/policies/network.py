"""Runs a published artefact's policy."""

import numpy as np
import torch
from torch import Tensor

from rollcast.actors.policies.base import Decision, Policy
from rollcast.actors.policies.held_noise import HeldNoise
from rollcast.actors.policies.history import History
from rollcast.actors.policies.memories import Memories
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.distributions.gaussian import SquashedGaussian
from rollcast.shared.networks.distributions.hybrid import Hybrid, joined
from rollcast.shared.networks.policy import State, network_of
from rollcast.shared.networks.weights import as_tensors, load_weights
from rollcast.shared.records import Array


class NetworkPolicy(Policy):
    """Samples its actions with `random`, or takes the most likely ones without it."""

    def __init__(
        self,
        artefact: Artefact,
        random: np.random.Generator | None = None,
        *,
        with_extras: bool = False,
        held_noise: HeldNoise | None = None,
    ) -> None:
        self._held_noise = held_noise
        self.random = random
        self._with_extras = with_extras
        self._codec = ActionCodec(artefact.architecture.spec.action)
        self._history = History(artefact.architecture.spec)
        self._artefact, self._network = artefact, network_of(artefact)
        self._memories = Memories(self._network)

    def load(self, artefact: Artefact) -> None:
        if artefact.architecture == self._artefact.architecture:
            load_weights(self._network, artefact.tensors)
        else:
            self._network = network_of(artefact)
        self._artefact = artefact

    @torch.inference_mode()
    def act(self, slots: Array, observations: Array) -> Decision:
        seen = as_tensors(self._history.push(slots, observations))
        pi, state = self._network(seen, self._memories.of(slots))
        actions = self._codec.from_network(self._choose(pi, slots).numpy())
        self._remember(slots, actions, state)
        if not self._with_extras:
            return Decision(actions)
        # Of the action as it is stored, which may have been rounded, since learners see only that.
        log_pi = pi.log_prob(torch.from_numpy(self._codec.to_network(actions)))
        return Decision(
            actions, {"log_pi": log_pi.nan_to_num().numpy(), "version": self._artefact.version}
        )

    @torch.inference_mode()
    def overrule(self, slots: Array, actions: Array) -> None:
        self._remember(slots, actions, self._memories.of(slots))

    @torch.inference_mode()
    def reset(self, slots: Array) -> None:
        self._history.reset(slots)
        self._memories.reset(slots)
        if self._held_noise:
            self._held_noise.reset(slots)

    def _choose(self, pi: Distribution, slots: Array) -> Tensor:
        if isinstance(pi, Hybrid):
            return joined(self._choose(pi.numbers, slots), self._choose(pi.choices, slots))
        if self._held_noise and isinstance(pi, SquashedGaussian):
            return pi.with_noise(torch.from_numpy(self._held_noise.next(slots)))
        return pi.sample(self.random) if self.random else pi.mode()

    def _remember(self, slots: Array, actions: Array, state: State) -> None:
        self._history.take(slots, actions)
        if state:
            taken = torch.from_numpy(self._codec.to_network(actions))
            self._memories.keep(slots, self._network.after(taken, state))
