"""The contract of a critic, and the two plain ones: twin Q-functions, and a value."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.encoders.building import build_encoder
from rollcast.shared.networks.encoders.global_state import GlobalStateEncoder
from rollcast.shared.networks.layers import MlpEnsemble, Observation, mlp
from rollcast.shared.networks.shapes import shaped

_RESCALE_RATE = 0.2  # for each rollout
_SMALLEST_SCALE = 1e-2


@shaped(values="member batch", targets="batch", importance="batch")
def squared_error(*, values: Tensor, targets: Tensor, importance: Tensor | None = None) -> Tensor:
    """Half the squared error, averaged over the batch and summed over the members."""
    squared = (values - targets.detach()).square()
    if importance is not None:
        squared = importance * squared
    return 0.5 * squared.mean(dim=1).sum()


class Critic(nn.Module, ABC):
    """Calling it gives its values, with the batch on the last axis."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.encoder = build_encoder(architecture)
        self.overview = GlobalStateEncoder(architecture)  # the name is a key in checkpoints
        self.feature_size = self.encoder.size + self.overview.size

    @abstractmethod
    def loss(self, values: Tensor, targets: Tensor, importance: Tensor | None = None) -> Tensor:
        """What fits its values to the targets. `importance` weighs each sample."""

    def after_step(self) -> None:
        """Its optimiser calls this after each step, for a critic that constrains its weights."""

    @abstractmethod
    def scale_values(self, factor: float) -> None:
        """Rewards are multiplied by this from now on, so multiply every value by it."""

    def features(self, observation: Observation) -> Tensor:
        """The encoder's, and any global state. An encoder in evaluation mode gets no gradient."""
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.encoder.training):
            encoded = self.encoder(observation)
        features: Tensor = self.overview(encoded, observation)
        return features


class TwinCritic(Critic):
    """Two Q-functions. A Box action is an input, and a Discrete one selects an output."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        action = architecture.spec.action
        self._is_discrete = bool(action.choices)
        inputs = self.feature_size + (0 if self._is_discrete else action.size)
        self.twins = MlpEnsemble(2, inputs, architecture.hidden, sum(action.choices) or 1)

    def forward(self, observation: Observation, action: Tensor) -> Tensor:
        """Q(s, a), of shape [twin, batch]."""
        if self._is_discrete:
            q = self.values_of_choices(observation).gather(2, action.expand(2, -1, -1))
        else:
            q = self.twins(torch.cat([self.features(observation), action], dim=1))
        return q.squeeze(2)

    def values_of_choices(self, observation: Observation) -> Tensor:
        """Q(s, ·) for Discrete actions, of shape [twin, batch, choice]."""
        q: Tensor = self.twins(self.features(observation))
        return q

    def loss(self, values: Tensor, targets: Tensor, importance: Tensor | None = None) -> Tensor:
        return squared_error(values=values, targets=targets, importance=importance)

    def scale_values(self, factor: float) -> None:
        self.twins.scale_outputs(factor)


class ValueCritic(Critic):
    """V = shift + scale·MLP, by PopArt (van Hasselt and others, arXiv 1602.07714)."""

    shift: Tensor
    scale: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.layers = mlp(self.feature_size, architecture.hidden, 1)
        self.register_buffer("shift", torch.zeros(()))
        self.register_buffer("scale", torch.ones(()))

    def forward(self, observation: Observation) -> Tensor:
        """V(s), of shape [batch]."""
        standardised: Tensor = self.layers(self.features(observation)).squeeze(1)
        return self.shift + self.scale * standardised

    def loss(self, values: Tensor, targets: Tensor, importance: Tensor | None = None) -> Tensor:
        """In standardised units, whatever the scale of the returns."""
        error = squared_error(values=values[None], targets=targets, importance=importance)
        return error / self.scale.square()

    def scale_values(self, factor: float) -> None:
        self.shift.mul_(factor)
        self.scale.mul_(factor)

    @torch.no_grad()
    def rescale(self, targets: Tensor) -> None:
        """Move the units towards those of `targets`, and the last layer so that V is unchanged."""
        shift = self.shift.lerp(targets.mean(), _RESCALE_RATE)
        variance = self.scale.square().lerp((targets - shift).square().mean(), _RESCALE_RATE)
        scale = variance.sqrt().clamp(min=_SMALLEST_SCALE)
        if scale.isfinite():  # or the updates that follow will be skipped
            weight, bias = self.layers[-1].parameters()
            weight.mul_(self.scale / scale)
            bias.copy_((self.scale * bias + self.shift - shift) / scale)
            self.shift.copy_(shift)
            self.scale.copy_(scale)
