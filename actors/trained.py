"""A finished artefact as a policy. Load torch first, where heartbeats must not wait for it."""

import numpy as np

from rollcast.actors.policies import Policy
from rollcast.actors.shield.policy import Shield
from rollcast.shared.artefact import Artefact
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError


def trained(
    artefact: Artefact, config: Config, random: np.random.Generator, *, samples: bool = False
) -> Policy:
    """Under the shield, if the policy's config has one. That relaxes only a policy that samples."""
    from rollcast.actors.network_policy import NetworkPolicy  # brings in torch

    network = NetworkPolicy(artefact, random if samples else None)
    if not config.calf.is_on:
        return network
    shield = Shield(config, artefact.blueprint.spec, random, relaxes=samples)
    shield.guard(network, shield.critic_of(artefact))
    return shield


def require_critic(artefact: Artefact, config: Config) -> None:
    """Without one, the nominal policy would be scored or deployed in the policy's name."""
    if config.calf.is_on and not artefact.critic:
        raise UserError(
            "calf.nominal: this policy was stored without its critic, which the shield needs. "
            "Train it further with the shield on, or ask for the bare policy."
        )
