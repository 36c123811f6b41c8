"""Runs a published artefact's critic."""

from collections.abc import Mapping
from functools import cached_property

import torch
from torch import nn

from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.networks.q_functions import Q_FUNCTIONS, lower_q
from rollcast.shared.networks.weights import as_tensors, load_weights
from rollcast.shared.records import Array


class NetworkCritic:
    """The lower of the twins. Its network is built on first use, since most are never used."""

    def __init__(self, artefact: Artefact) -> None:
        self._artefact = artefact
        self._codec = ActionCodec(artefact.architecture.spec.action)

    def __call__(self, observations: Mapping[str, Array], actions: Array) -> Array:
        network, a_t = self._network, torch.from_numpy(self._codec.to_network(actions))
        with torch.inference_mode():
            q = lower_q(network, as_tensors(observations), a_t)
        values: Array = q.double().numpy() / self._artefact.reward_scale
        return values

    @cached_property
    def _network(self) -> nn.Module:
        with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
            network = Q_FUNCTIONS[self._artefact.critic_kind](self._artefact.architecture)
        assert self._artefact.critic
        load_weights(network, self._artefact.critic)
        return network.eval()
