"""Builds a run's policy, with or without weights, and under its shield if it has one.

Importing torch is slow, so a role calls `load_torch` first to keep its heartbeats going.
"""

import numpy as np

from rollcast.actors.policies.base import Policy, UniformPolicy
from rollcast.actors.shield.critics import Critic
from rollcast.actors.shield.policy import Shield
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError


def untrained(spec: PolicySpec, calf: CalfSettings, random: np.random.Generator) -> Policy:
    if calf.is_on:
        return Shield(calf, spec, random, relaxes=True)
    return UniformPolicy(spec, random)


def trained(
    artefact: Artefact, calf: CalfSettings, random: np.random.Generator, *, samples: bool = False
) -> Policy:
    """The artefact as a policy. Its shield relaxes only if it `samples` its actions."""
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
    """False for an artefact from before its run had a shield, which has no critic for it.

    The nominal policy would take every step.
    """
    return bool(artefact.critic) or not calf.is_on


def critic_of(artefact: Artefact) -> Critic | None:
    from rollcast.actors.shield.network_critic import NetworkCritic

    return NetworkCritic(artefact) if artefact.critic else None
