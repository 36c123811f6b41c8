"""Building blocks, and moving their weights to and from plain arrays."""

import itertools
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from rollcast.shared.records import Array, Tensors

Observation = Mapping[str, Tensor]


class Encoder(nn.Module):
    """From a batch of observations, as named arrays, to features of shape [batch, size]."""

    size: int

    def mute_ignored(self, weight: Tensor) -> None:
        """Zero the weights on inputs that have never varied, and so have never been trained.

        `weight` is that of the layer which reads the features. No output changes by this, and
        none will when those inputs first move.
        """


def mlp(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise((inputs, *hidden)):
        layers += [nn.Linear(before, after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Linear(hidden[-1], outputs))


class MlpEnsemble(nn.Module):
    """Independent MLPs on the same input, each layer of them all as one batched product."""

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
        (weight, bias), *later = self._layers
        outputs = torch.baddbmm(bias, inputs.expand(len(weight), -1, -1), weight)
        for weight, bias in later:
            outputs = torch.baddbmm(bias, outputs.relu_(), weight)
        return outputs

    @torch.no_grad()
    def scale_outputs(self, factor: float) -> None:
        for parameter in self._layers[-1]:
            parameter.mul_(factor)


class Average:
    """Makes one module's parameters follow another's. Buffers, such as a normaliser's, do not."""

    def __init__(self, average: nn.Module, online: nn.Module) -> None:
        self._average: list[Tensor] = list(average.parameters())
        self._online: list[Tensor] = list(online.parameters())

    @torch.no_grad()
    def update(self, tau: float) -> None:
        """average ← (1 − τ)·average + τ·online."""
        torch._foreach_lerp_(self._average, self._online, tau)


def weights_of(module: nn.Module) -> Tensors:
    """A copy of a module's state, which training will not touch."""
    return {name: value.to("cpu", copy=True).numpy() for name, value in module.state_dict().items()}


def load_weights(module: nn.Module, weights: Tensors) -> None:
    module.load_state_dict(as_tensors(weights))


def as_tensor(array: Array, device: torch.device | None = None) -> Tensor:
    # An array that views a frame is read-only, and may be misaligned.
    usable = array.flags.writeable and array.flags.aligned
    tensor = torch.from_numpy(array if usable else array.copy())
    return tensor.to(device, non_blocking=True) if device else tensor


def as_tensors(
    arrays: Mapping[str, Array], device: torch.device | None = None
) -> dict[str, Tensor]:
    return {name: as_tensor(array, device) for name, array in arrays.items()}
