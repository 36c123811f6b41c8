"""The building blocks of networks."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from rollcast.shared.networks.arithmetic import Accelerated, AcceleratedLinear, InputLinear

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
    layers: list[nn.Module] = [InputLinear(inputs, hidden[0]), nn.ReLU(inplace=True)]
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
        (weight, bias), *hidden, (last_weight, last_bias) = self._layers
        features = torch.baddbmm(bias, inputs.expand(len(weight), -1, -1), weight).relu_()
        for weight, bias in hidden:
            dtype = self.dtype_for(weight)
            features = torch.baddbmm(bias.to(dtype), features.to(dtype), weight.to(dtype)).relu_()
        return torch.baddbmm(last_bias, features.to(last_weight.dtype), last_weight)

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
