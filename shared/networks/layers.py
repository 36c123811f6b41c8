"""The building blocks of networks."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from rollcast.shared.networks.arithmetic import Accelerated, AcceleratedLinear

Observation = Mapping[str, Tensor]


class Encoder(nn.Module):
    """From a batch of observations, as named arrays, to features of shape [batch, size]."""

    size: int

    @property
    def plain(self) -> "Encoder | None":
        """The part of it that has nothing to train, whose features come first."""
        return None

    def mute_ignored(self, weight: Tensor) -> None:
        """Zero the weights on inputs that have never varied, and so have never been trained.

        `weight` is that of the layer which reads the features. No output changes by this, and
        none will when those inputs first move.
        """


def mlp(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    """The first layer keeps float32, which would otherwise round the inputs to three digits."""
    layers: list[nn.Module] = [nn.Linear(inputs, hidden[0]), nn.ReLU(inplace=True)]
    for before, after in itertools.pairwise(hidden):
        layers += [AcceleratedLinear(before, after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Linear(hidden[-1], outputs))


class MlpEnsemble(Accelerated):
    """Independent MLPs on the same input, with each layer of them all as one batched product."""

    def __init__(self, members: int, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        self._layers: list[tuple[nn.Parameter, nn.Parameter]] = []
        for index, (before, after) in enumerate(itertools.pairwise((inputs, *hidden, outputs))):
            bound = before**-0.5  # as nn.Linear starts
            weight = nn.Parameter(torch.empty(members, before, after).uniform_(-bound, bound))
            bias = nn.Parameter(torch.empty(members, 1, after).uniform_(-bound, bound))
            self.register_parameter(f"weight_{index}", weight)
            self.register_parameter(f"bias_{index}", bias)
            self._layers.append((weight, bias))

    def forward(self, inputs: Tensor) -> Tensor:
        """From [batch, inputs] to [member, batch, outputs]."""
        (weight, bias), *hidden, _ = self._layers
        if any(self._is_sped_up(inputs, each[0]) for each, _ in hidden):
            return self._one_by_one(inputs)
        outputs = torch.baddbmm(bias, inputs.expand(len(weight), -1, -1), weight)
        for weight, bias in self._layers[1:]:
            outputs = torch.baddbmm(bias, outputs.relu_(), weight)
        return outputs

    def _is_sped_up(self, inputs: Tensor, weight: Tensor) -> bool:
        is_on_cpu = inputs.is_cpu  # a GPU would rather have few kernels
        return is_on_cpu and (self.suits_bfloat16(weight) or self.suits_onednn(inputs, weight))

    def _one_by_one(self, inputs: Tensor) -> Tensor:
        layers = [
            zip(map(torch.t, weight), bias.squeeze(1), strict=True) for weight, bias in self._layers
        ]
        outputs = []
        for first, *hidden, last in zip(*layers, strict=True):
            features = linear(inputs, *first).relu_()
            for layer in hidden:
                features = self.linear(features, *layer).relu_()
            outputs.append(linear(features, *last))
        return torch.stack(outputs)

    @torch.no_grad()
    def scale_outputs(self, factor: float) -> None:
        for parameter in self._layers[-1]:
            parameter.mul_(factor)


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Has a module in evaluation mode for a while, even if it is being trained."""
    if not module.training:
        yield
        return
    module.eval()
    try:
        yield
    finally:
        module.train()
