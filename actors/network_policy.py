"""Runs a published artefact. This is the only part of an actor that needs torch."""

import numpy as np
import torch

from rollcast.actors.policies import Decision
from rollcast.shared.artefact import Artefact
from rollcast.shared.networks.layers import as_tensors, load_weights
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.records import Array
from rollcast.shared.spaces import ActionCodec, columns


class NetworkPolicy:
    """Samples its actions with `random`, or takes the most likely ones without it."""

    def __init__(self, artefact: Artefact, random: np.random.Generator | None = None) -> None:
        self.random = random
        self._codec = ActionCodec(artefact.blueprint.spec.action)
        self._build(artefact)
        self.load(artefact)

    def load(self, artefact: Artefact) -> None:
        if artefact.blueprint != self._blueprint:
            self._build(artefact)
        load_weights(self._network, artefact.tensors)

    @torch.inference_mode()
    def act(self, slots: Array, observations: Array) -> Decision:
        noise = None
        if self.random:
            shape = (len(slots), self._codec.size)
            noise = torch.from_numpy(self.random.standard_normal(shape, np.float32))
        unit = self._network(as_tensors(columns(observations)), noise)
        return Decision(self._codec.from_unit(unit.numpy()))

    def reset(self, slots: Array) -> None:
        pass

    def _build(self, artefact: Artefact) -> None:
        self._blueprint = artefact.blueprint
        with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
            self._network = PolicyNetwork(artefact.blueprint)
