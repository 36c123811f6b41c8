"""Runs a published artefact's policy."""

import numpy as np
import torch

from rollcast.actors.policies.base import Decision, Policy
from rollcast.actors.policies.frame_stack import FrameStack
from rollcast.actors.policies.held_noise import HeldNoise
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.networks.distributions import SquashedGaussian
from rollcast.shared.networks.policy import network_of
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
        self._frames = FrameStack(artefact.architecture.spec)
        self._artefact, self._network = artefact, network_of(artefact)

    def load(self, artefact: Artefact) -> None:
        if artefact.architecture == self._artefact.architecture:
            load_weights(self._network, artefact.tensors)
        else:
            self._network = network_of(artefact)
        self._artefact = artefact

    @torch.inference_mode()
    def act(self, slots: Array, observations: Array) -> Decision:
        pi, _ = self._network(as_tensors(self._frames.push(slots, observations)))
        if self._held_noise and isinstance(pi, SquashedGaussian):
            chosen = pi.with_noise(torch.from_numpy(self._held_noise.next(slots)))
        else:
            chosen = pi.sample(self.random) if self.random else pi.mode()
        actions = self._codec.from_network(chosen.numpy())
        if not self._with_extras:
            return Decision(actions)
        # Of the action as it is stored, which may have been rounded, since learners see only that.
        log_pi = pi.log_prob(torch.from_numpy(self._codec.to_network(actions)))
        return Decision(
            actions, {"log_pi": np.nan_to_num(log_pi.numpy()), "version": self._artefact.version}
        )

    def reset(self, slots: Array) -> None:
        self._frames.reset(slots)
        if self._held_noise:
            self._held_noise.reset(slots)
