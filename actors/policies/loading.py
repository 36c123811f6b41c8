"""A run's policy before it has weights, and with them. Either is shielded if the run is.

Load torch first, where heartbeats must not wait for it.
"""

import numpy as np

from rollcast.actors.policies.base import Policy, UniformPolicy
from rollcast.actors.shield.critics import Critic
from rollcast.actors.shield.policy import Shield
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError


def untrained(spec: PolicySpec, calf: CalfSettings, random: np.random.Generator) -> Policy:
    if calf.is_on:
        return Shield(calf, spec, random, relaxes=True)
    return UniformPolicy(ActionCodec(spec.action), random)


def trained(
    artefact: Artefact, calf: CalfSettings, random: np.random.Generator, *, samples: bool = False
) -> Policy:
    """A shield relaxes only for a policy that samples."""
    from rollcast.actors.policies.network import NetworkPolicy

    network = NetworkPolicy(artefact, random if samples else None)
    if not calf.is_on:
        return network
    if not is_playable(artefact, calf):
        raise UserError(
            "calf.nominal: this policy was stored without its critic, which the shield needs. "
            "Train it further with the shield on, or ask for the bare policy."
        )
    shield = Shield(calf, artefact.architecture.spec, random, relaxes=samples)
    shield.guard(network, critic_of(artefact))
    return shield


def is_playable(artefact: Artefact, calf: CalfSettings) -> bool:
    """One from before its run had the shield is not: the nominal policy would play for it."""
    return bool(artefact.critic) or not calf.is_on


def critic_of(artefact: Artefact) -> Critic | None:
    from rollcast.actors.shield.network_critic import NetworkCritic

    return NetworkCritic(artefact) if artefact.critic else None
