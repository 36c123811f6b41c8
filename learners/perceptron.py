"""A ReLU network's passes, forward and back, without autograd.

On a CPU, autograd's bookkeeping and the results that it keeps cost a quarter of an update.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from rollcast.learners import products
from rollcast.shared.networks.layers import MlpEnsemble

_RELU_BACKWARD = torch.ops.aten.threshold_backward.grad_input
_ROWS_STEP = 16  # oneDNN compiles a kernel for each number of rows, so there should be few


class Layer(NamedTuple):
    weight: Tensor  # [inputs, outputs]
    bias: Tensor


def layers_of(tensors: Sequence[Tensor], member: int | None = None) -> list[Layer]:
    """Views of an `mlp`'s parameters or of one member's of an `MlpEnsemble`, or of gradients."""
    pairs = zip(tensors[0::2], tensors[1::2], strict=True)
    if member is None:
        return [Layer(weight.detach().T, bias.detach()) for weight, bias in pairs]
    return [Layer(weight.detach()[member], bias.detach()[member, 0]) for weight, bias in pairs]


class Pass(NamedTuple):
    """Let go of it soon: the next pass then gets the same memory, which is still in the cache."""

    seen: list[Tensor]  # each layer's inputs
    outputs: Tensor


class Perceptron:
    """It views a module's weights, so it follows whatever changes them in place."""

    def __init__(self, layers: list[Layer]) -> None:
        self._layers = layers
        self._turned = [layer.weight.T for layer in layers]

    @classmethod
    def of(cls, mlp: nn.Module) -> Self:
        return cls(layers_of(list(mlp.parameters())))

    @classmethod
    def member(cls, ensemble: MlpEnsemble, index: int) -> Self:
        return cls(layers_of(list(ensemble.parameters()), index))

    def forward(self, inputs: Tensor) -> Pass:
        *hidden, last = self._layers
        seen, rows = [inputs], inputs.shape[0]
        for weight, bias in hidden:
            seen.append(products.quickest(rows, *weight.shape).activations(seen[-1], weight, bias))
        return Pass(seen, torch.addmm(last.bias, seen[-1], last.weight))

    def backward(self, made: Pass, delta: Tensor, gradients: list[Layer]) -> None:
        """From the gradient at a pass's outputs, fill in the layers'. It spoils the pass."""
        for index, before in reversed(list(enumerate(made.seen))):
            weight, bias = gradients[index]
            library = products.quickest(before.shape[0], *weight.shape)
            library.product_into(weight, before.T, delta)
            torch.sum(delta, dim=0, out=bias)
            if index:
                delta = _back(library, delta, self._turned[index], before)

    def slopes(self, made: Pass, rows: Tensor, last: int) -> Tensor:
        """In those rows of a pass, how its one output changes with its `last` inputs."""
        _, *earlier, top = made.seen
        padded = nn.functional.pad(rows, (0, -len(rows) % _ROWS_STEP))
        delta = top.index_select(0, padded).sign_().mul_(self._turned[-1])
        for turned, before in zip(self._turned[-2:0:-1], reversed(earlier), strict=True):
            library = products.quickest(len(top), *turned.T.shape)
            delta = _back(library, delta, turned, before.index_select(0, padded))
        slopes = self._layers[0].weight[-last:] @ delta.T  # BLAS is quicker with few rows
        return slopes.T[: len(rows)]


def _back(library: products.Library, delta: Tensor, turned: Tensor, before: Tensor) -> Tensor:
    """The gradient at the sums of the layer before, written over that layer's activations."""
    if delta.shape[1] == 1:  # an outer product, which needs no other memory
        return before.sign_().mul_(turned).mul_(delta)
    _RELU_BACKWARD(library.product(delta, turned), before, 0, grad_input=before)
    return before
