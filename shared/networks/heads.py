"""A policy's head: an MLP on the encoder's features, whose outputs become a distribution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from rollcast.shared.code import classes
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.networks.distributions import (
    Categorical,
    ClippedGaussian,
    Deterministic,
    Distribution,
    SquashedGaussian,
)
from rollcast.shared.networks.layers import Encoder, mlp

_FIRST_LOG_STD = -0.5
_NEVER = -1e9  # a logit that is finite, so that 0·log 0 is 0


class Head(nn.Module, ABC):
    """A subclass is made from the number of features and an `Architecture`.

    In every built-in head the mode is tanh of the first outputs, or the choice whose output is the
    largest. Among heads that keep to that, one algorithm can start from another's policy.
    """

    def __init__(self, features: int, architecture: Architecture, outputs: int) -> None:
        super().__init__()
        self.layers = mlp(features, architecture.hidden, outputs)
        self.action_size = architecture.spec.action.size
        self._mode_outputs = sum(architecture.spec.action.choices) or self.action_size

    @abstractmethod
    def distribution(self, outputs: Tensor) -> Distribution: ...

    def forward(self, features: Tensor) -> Distribution:
        return self.distribution(self.layers(features))

    def set_std(self, std: float) -> None:
        """Explore by about this much, if the head has a σ."""

    @torch.no_grad()
    def copy_mode(self, other: "Head") -> bool:
        """Take the most likely actions of another kind of head. Returns whether it could."""
        size = self._mode_outputs
        if min(self._last.out_features, other._last.out_features) < size:
            return False
        self.layers[:-1].load_state_dict(other.layers[:-1].state_dict())
        self._last.weight[:size] = other._last.weight[:size]
        self._last.bias[:size] = other._last.bias[:size]
        inputs = self.layers[0].get_parameter("weight").shape[1]
        features = torch.randn(16, inputs, generator=torch.Generator().manual_seed(0))
        return torch.allclose(self(features).mode(), other(features).mode(), atol=1e-4)

    @torch.no_grad()
    def mute_ignored(self, encoder: Encoder) -> None:
        encoder.mute_ignored(self.layers[0].get_parameter("weight"))

    @torch.no_grad()
    def _start_undecided(self) -> None:
        """Make the outputs nearly zero, whatever the observation."""
        self._last.weight.mul_(0.01)
        self._last.bias.zero_()

    @property
    def _last(self) -> nn.Linear:
        layer = self.layers[-1]
        assert isinstance(layer, nn.Linear)
        return layer


class DeterministicHead(Head):
    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, architecture.spec.action.size)

    def distribution(self, outputs: Tensor) -> Deterministic:
        return Deterministic(outputs.tanh())


class GaussianHead(Head):
    """tanh(μ + σ·ε), where σ depends on the observation."""

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, 2 * architecture.spec.action.size)
        self._log_std_bounds = architecture.log_std_bounds

    def distribution(self, outputs: Tensor) -> SquashedGaussian:
        mean, log_std = outputs.chunk(2, dim=-1)
        return SquashedGaussian(mean, log_std.clamp(*self._log_std_bounds))

    @torch.no_grad()
    def set_std(self, std: float) -> None:
        self._last.weight[self.action_size :] = 0
        self._last.bias[self.action_size :] = math.log(std)


class ClippedHead(Head):
    """clip(tanh μ + σ·ε), where σ is learnt but the same for every observation."""

    half_bin: Tensor | None

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, architecture.spec.action.size)
        self.log_std = nn.Parameter(torch.full((self.action_size,), _FIRST_LOG_STD))
        self._start_undecided()
        half_bin = torch.from_numpy(ActionCodec(architecture.spec.action).half_bins)
        self.register_buffer("half_bin", half_bin if half_bin.any() else None, persistent=False)

    def distribution(self, outputs: Tensor) -> ClippedGaussian:
        return ClippedGaussian(outputs.tanh(), self.log_std, self.half_bin)

    @torch.no_grad()
    def set_std(self, std: float) -> None:
        self.log_std.fill_(math.log(std))


class CategoricalHead(Head):
    """For Discrete, MultiDiscrete and MultiBinary. Its outputs are each number's logits in turn."""

    output_index: Tensor
    padding: Tensor

    def __init__(self, features: int, architecture: Architecture) -> None:
        counts = torch.tensor(architecture.spec.action.choices)
        super().__init__(features, architecture, int(counts.sum()))
        self._start_undecided()
        self._shape = (self.action_size, int(counts.max()))
        self._is_ragged = bool((counts < counts.max()).any())
        choice, starts = torch.arange(self._shape[1]), counts.cumsum(0) - counts
        exists = choice < counts[:, None]
        self.register_buffer("output_index", (starts[:, None] + choice) * exists, persistent=False)
        self.register_buffer("padding", _NEVER * ~exists, persistent=False)

    def distribution(self, outputs: Tensor) -> Categorical:
        if self._is_ragged:
            return Categorical(outputs[:, self.output_index] + self.padding)
        return Categorical(outputs.reshape(-1, *self._shape))


HEADS: dict[str, Callable[[int, Architecture], Head]] = {
    "gaussian": GaussianHead,
    "deterministic": DeterministicHead,
    "clipped": ClippedHead,
    "categorical": CategoricalHead,
}


def build_head(features: int, architecture: Architecture) -> Head:
    make = HEADS.get(architecture.head) or classes.find(architecture.head, "algo.name")
    head: Head = make(features, architecture)
    return head
