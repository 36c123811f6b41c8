"""The kinds of Q-function that can be published for a shield, and how to consult each."""

from collections.abc import Callable

from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture, CriticKind
from rollcast.shared.networks.categorical_critic import CategoricalTwinCritic
from rollcast.shared.networks.critics import TwinCritic
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.policy import PolicyNetwork

Q_FUNCTIONS: dict[CriticKind, Callable[[Architecture], nn.Module]] = {
    "twin": TwinCritic,
    "categorical": CategoricalTwinCritic,
    "policy": PolicyNetwork,  # with a head of quantiles
}


def kind_of(critic: nn.Module) -> CriticKind:
    return next((kind for kind, own in Q_FUNCTIONS.items() if own is type(critic)), "twin")


def lower_q(critic: nn.Module, observation: Observation, action: Tensor) -> Tensor:
    """Q(s, a), of shape [batch]: the lower of the twins, where there are two."""
    if isinstance(critic, PolicyNetwork):
        q: Tensor = critic(observation)[0].q.gather(1, action).T
    else:
        q = critic(observation, action)
    return q.amin(dim=0)
