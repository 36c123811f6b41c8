"""A policy's head: a torso on the encoder's features, whose outputs become a distribution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from rollcast.shared.code import classes
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.distributions.base import Deterministic, Distribution
from rollcast.shared.networks.distributions.categorical import NEVER, Categorical, ChoiceTable
from rollcast.shared.networks.distributions.gaussian import ClippedGaussian, SquashedGaussian
from rollcast.shared.networks.distributions.hybrid import Hybrid
from rollcast.shared.networks.distributions.quantiles import (
    TEMPERATURE,
    QuantileValues,
    quantiles_for,
)
from rollcast.shared.networks.layers import Encoder, evaluating
from rollcast.shared.networks.residual import ResidualNetwork
from rollcast.shared.networks.torsos import build_torso

_FIRST_LOG_STD = -0.5


class Head(nn.Module, ABC):
    """A subclass is made from the number of features and an `Architecture`.

    In every built-in head the mode is tanh of the first outputs, and then the choices whose outputs
    are largest. Among heads that keep to that, one algorithm can start from another's policy.
    """

    def __init__(self, features: int, architecture: Architecture, outputs: int) -> None:
        super().__init__()
        self.layers = build_torso(features, architecture, outputs)
        self._features = features
        action = architecture.spec.action
        self.action_size, self._numbers = action.size, action.numbers
        self._mode_outputs = _mode_outputs(architecture)
        self.choice_table = ChoiceTable(action.choices)

    @abstractmethod
    def distribution(self, outputs: Tensor) -> Distribution: ...

    def forward(self, features: Tensor) -> Distribution:
        return self.distribution(self.layers(features))

    def set_std(self, std: float) -> None:
        """Explore by about this much, if the head has a σ."""

    @torch.no_grad()
    def copy_mode(self, other: "Head") -> bool:
        """Take the most likely actions of another kind of head. Returns whether it could."""
        if min(self._last.out_features, other._last.out_features) < self._mode_outputs:
            return False
        self.layers[:-1].load_state_dict(other.layers[:-1].state_dict())
        for own, theirs in zip(self._last.parameters(), other._last.parameters(), strict=True):
            self._write_mode(own, other._read_mode(theirs))
        features = torch.randn(16, self._features, generator=torch.Generator().manual_seed(0))
        with evaluating(self):
            return torch.allclose(self(features).mode(), other(features).mode(), atol=1e-4)

    def after_step(self) -> None:
        if isinstance(torso := self.layers[0], ResidualNetwork):
            torso.after_step()

    @torch.no_grad()
    def mute_ignored(self, encoder: Encoder) -> None:
        first = next(each for each in self.modules() if isinstance(each, nn.Linear))
        encoder.mute_ignored(first.weight)

    def _choices(self, outputs: Tensor) -> Categorical:
        return Categorical(self.choice_table(outputs[:, self._numbers : self._mode_outputs], NEVER))

    def _with_choices(self, numbers: Distribution, outputs: Tensor) -> Distribution:
        if self._numbers == self._mode_outputs:
            return numbers
        return Hybrid(numbers, self._choices(outputs))

    def _read_mode(self, rows: Tensor) -> Tensor:
        """Of the last layer's weight or bias, the rows that give a Box's means, or logits."""
        return rows[: self._mode_outputs]

    def _write_mode(self, rows: Tensor, mode: Tensor) -> None:
        rows[: self._mode_outputs] = mode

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


def _mode_outputs(architecture: Architecture) -> int:
    return architecture.spec.action.numbers + sum(architecture.spec.action.choices)


class DeterministicHead(Head):
    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, architecture.spec.action.size)

    def distribution(self, outputs: Tensor) -> Deterministic:
        return Deterministic(outputs.tanh())


class GaussianHead(Head):
    """tanh(μ + σ·ε), where σ depends on the observation."""

    def __init__(self, features: int, architecture: Architecture) -> None:
        outputs = _mode_outputs(architecture) + architecture.spec.action.numbers
        super().__init__(features, architecture, outputs)
        self._log_std_bounds = architecture.log_std_bounds

    def distribution(self, outputs: Tensor) -> Distribution:
        mean, log_std = outputs[:, : self._numbers], outputs[:, self._mode_outputs :]
        return self._with_choices(SquashedGaussian(mean, self._bounded(log_std)), outputs)

    @torch.no_grad()
    def set_std(self, std: float) -> None:
        self._last.weight[self._mode_outputs :] = 0
        self._last.bias[self._mode_outputs :] = self._unbounded(math.log(std))

    def _bounded(self, log_std: Tensor) -> Tensor:
        return log_std.clamp(*self._log_std_bounds)

    def _unbounded(self, log_std: float) -> float:
        return log_std


class BoundedGaussianHead(GaussianHead):
    """FlashSAC's. tanh keeps log σ in bounds, and a residual torso trains by batch statistics."""

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture)
        low, high = architecture.log_std_bounds
        self._middle, self._radius = (high + low) / 2, (high - low) / 2
        nn.init.orthogonal_(self._last.weight)
        nn.init.zeros_(self._last.bias)
        nn.init.zeros_(self._last.weight[self._numbers : self._mode_outputs])  # even choices

    def forward(self, features: Tensor) -> Distribution:
        if isinstance(torso := self.layers[0], ResidualNetwork):
            return self.distribution(self._last(torso(features, by_batch=self.training)))
        return self.distribution(self.layers(features))

    def _bounded(self, log_std: Tensor) -> Tensor:
        return self._middle + self._radius * log_std.tanh()

    def _unbounded(self, log_std: float) -> float:
        return math.atanh(max(-0.99, min((log_std - self._middle) / self._radius, 0.99)))


class ClippedHead(Head):
    """clip(tanh μ + σ·ε), where σ is learnt but the same for every observation."""

    half_bin: Tensor | None

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, _mode_outputs(architecture))
        self.log_std = nn.Parameter(torch.full((self._numbers,), _FIRST_LOG_STD))
        self._start_undecided()
        half_bin = torch.from_numpy(ActionCodec(architecture.spec.action).half_bins)
        self.register_buffer("half_bin", half_bin if half_bin.any() else None, persistent=False)

    def distribution(self, outputs: Tensor) -> Distribution:
        mean = outputs[:, : self._numbers].tanh()
        return self._with_choices(ClippedGaussian(mean, self.log_std, self.half_bin), outputs)

    @torch.no_grad()
    def set_std(self, std: float) -> None:
        self.log_std.fill_(math.log(std))


class CategoricalHead(Head):
    """For Discrete, MultiDiscrete and MultiBinary. Its outputs are each number's logits in turn."""

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__(features, architecture, _mode_outputs(architecture))
        self._start_undecided()

    def distribution(self, outputs: Tensor) -> Categorical:
        return self._choices(outputs)


class QuantileHead(Head):
    """Dueling: its outputs are the quantiles of each choice's advantage, and then the state's."""

    epsilon: Tensor

    def __init__(self, features: int, architecture: Architecture) -> None:
        [choices] = architecture.spec.action.choices
        quantiles = quantiles_for(choices)
        super().__init__(features, architecture, (choices + 1) * quantiles)
        self._quantiles = quantiles
        self._start_undecided()
        self.register_buffer("epsilon", torch.zeros(()))

    def distribution(self, outputs: Tensor) -> QuantileValues:
        z = outputs.unflatten(1, (-1, self._quantiles))
        advantage, value = z.split((self._mode_outputs, 1), dim=1)
        return QuantileValues(value + advantage - advantage.mean(dim=1, keepdim=True), self.epsilon)

    @torch.no_grad()
    def scale_values(self, factor: float) -> None:
        for parameter in self._last.parameters():
            parameter.mul_(factor)

    def _read_mode(self, rows: Tensor) -> Tensor:
        by_choice: Tensor = rows[: -self._quantiles].unflatten(0, (-1, self._quantiles))
        return by_choice.mean(dim=1) / TEMPERATURE

    def _write_mode(self, rows: Tensor, mode: Tensor) -> None:
        rows[: -self._quantiles] = TEMPERATURE * mode.repeat_interleave(self._quantiles, dim=0)


HEADS: dict[str, Callable[[int, Architecture], Head]] = {
    "gaussian": GaussianHead,
    "bounded_gaussian": BoundedGaussianHead,
    "deterministic": DeterministicHead,
    "clipped": ClippedHead,
    "categorical": CategoricalHead,
    "quantiles": QuantileHead,
}


def build_head(features: int, architecture: Architecture) -> Head:
    make = HEADS.get(architecture.head) or classes.find(architecture.head, "algo.name")
    head: Head = make(features, architecture)
    return head
