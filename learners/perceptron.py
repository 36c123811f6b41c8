"""A ReLU network's passes, forward and back, without autograd and in buffers that are reused.

On a CPU, autograd's bookkeeping and its new memory for each result cost a quarter of an update.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from rollcast.shared.networks.layers import MlpEnsemble

_RELU_BACKWARD = torch.ops.aten.threshold_backward.grad_input


class Layer(NamedTuple):
    weight: Tensor  # [inputs, outputs]
    bias: Tensor


def layers_of(tensors: Sequence[Tensor], member: int | None = None) -> list[Layer]:
    """Views of an `mlp`'s parameters or of one member's of an `MlpEnsemble`, or of gradients."""
    pairs = zip(tensors[0::2], tensors[1::2], strict=True)
    if member is None:
        return [Layer(weight.detach().T, bias.detach()) for weight, bias in pairs]
    return [Layer(weight.detach()[member], bias.detach()[member, 0]) for weight, bias in pairs]


class Workspace:
    """For one pass at a time. The fewer there are, the more of them stays in the cache."""

    def __init__(self, hidden: Sequence[int]) -> None:
        self._hidden, self._rows = hidden, 0
        self.activations: list[Tensor] = []
        self.spares: list[Tensor] = []  # one buffer, in the shape of each layer

    def fit(self, rows: int) -> None:
        if rows != self._rows:
            self._rows, spare = rows, torch.empty(rows * max(self._hidden))
            self.activations = [torch.empty(rows, width) for width in self._hidden]
            self.spares = [spare[: rows * width].view(rows, width) for width in self._hidden]


class Perceptron:
    """It views a module's weights, so it follows whatever changes them in place."""

    def __init__(self, layers: list[Layer], workspace: Workspace) -> None:
        self._layers, self._workspace = layers, workspace
        self._turned = [layer.weight.T for layer in layers]

    @classmethod
    def of(cls, mlp: nn.Module, workspace: Workspace) -> Self:
        return cls(layers_of(list(mlp.parameters())), workspace)

    @classmethod
    def member(cls, ensemble: MlpEnsemble, index: int, workspace: Workspace) -> Self:
        return cls(layers_of(list(ensemble.parameters()), index), workspace)

    def forward(self, inputs: Tensor) -> Tensor:
        self._workspace.fit(len(inputs))
        *hidden, last = self._layers
        for (weight, bias), outputs in zip(hidden, self._workspace.activations, strict=True):
            inputs = torch.mm(inputs, weight, out=outputs).add_(bias).relu_()
        return torch.addmm(last.bias, inputs, last.weight)

    def backward(self, inputs: Tensor, delta: Tensor, gradients: list[Layer]) -> None:
        """From the gradient at the last pass's outputs, fill in those of the layers."""
        activations, spares = self._workspace.activations, self._workspace.spares
        for index, before in reversed(list(enumerate([inputs, *activations]))):
            weight, bias = gradients[index]
            torch.mm(delta.T, before, out=weight.T)
            torch.sum(delta, dim=0, out=bias)
            if index:
                delta = _back(delta, self._turned[index], before, spares[index - 1])

    def slopes(self, rows: Tensor, last: int) -> Tensor:
        """In those rows of the last pass, how its one output changes with its `last` inputs."""
        *earlier, top = self._workspace.activations
        delta = top.index_select(0, rows).sign_().mul_(self._turned[-1])
        for turned, before in zip(self._turned[-2:0:-1], reversed(earlier), strict=True):
            delta = _back(delta, turned, before.index_select(0, rows), None)
        return (self._layers[0].weight[-last:] @ delta.T).T  # BLAS is quicker with few rows


def _back(delta: Tensor, turned: Tensor, before: Tensor, spare: Tensor | None) -> Tensor:
    """The gradient at the sums of the layer before, written over that layer's activations."""
    if delta.shape[1] == 1:  # an outer product, which needs no other buffer
        return before.sign_().mul_(turned).mul_(delta)
    _RELU_BACKWARD(torch.mm(delta, turned, out=spare), before, 0, grad_input=before)
    return before
