"""A layer's matrix products on a CPU, by whichever of torch's two libraries is quicker there.

Both work in float32. torch's own choice is MKL, which leaves AVX-512 unused on AMD's processors:
on Zen 5, oneDNN takes half the time.
"""

import functools
import logging
import time
from typing import Protocol

import torch
from torch import Tensor

log = logging.getLogger(__name__)

_SMALL = 2**20  # multiplications, up to which oneDNN costs more to call than it can save
_LARGEST_TRIED, _TRIALS = 256, 7


class Library(Protocol):
    def activations(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """relu(inputs @ weight + bias)"""

    def product(self, left: Tensor, right: Tensor) -> Tensor: ...

    def product_into(self, out: Tensor, left: Tensor, right: Tensor) -> None: ...


class Blas:
    def activations(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return torch.mm(inputs, weight).add_(bias).relu_()

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.mm(left, right)

    def product_into(self, out: Tensor, left: Tensor, right: Tensor) -> None:
        torch.mm(left, right, out=out)


class OneDnn:
    """By the operator that torch's compiler uses, which takes plain tensors."""

    def __init__(self) -> None:
        self._linear = torch.ops.mkldnn._linear_pointwise.default

    def activations(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        outputs: Tensor = self._linear(inputs, weight.T, bias, "none", [], "")
        return outputs.relu_()  # oneDNN's own turns NaN into 0, which would hide a bad update

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        outputs: Tensor = self._linear(left, right.T, None, "none", [], "")
        return outputs

    def product_into(self, out: Tensor, left: Tensor, right: Tensor) -> None:
        if not out.is_contiguous():  # a copy that transposes is slow
            out, left, right = out.T, right.T, left.T
        out.copy_(self.product(left, right))


BLAS = Blas()


def quickest(rows: int, inputs: int, outputs: int) -> Library:
    """For a layer and a batch of these sizes, by a trial of some milliseconds at the first call."""
    if rows * inputs * outputs <= _SMALL:
        return BLAS
    return _winner(*(min(size, _LARGEST_TRIED) for size in (rows, inputs, outputs)))


@functools.cache
def _winner(*sizes: int) -> Library:
    """They take turns, and each counts its least time: other work only ever adds to it."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return BLAS
    try:
        libraries: list[Library] = [BLAS, OneDnn()]
        trials = [(_seconds(each, *sizes), each) for each in libraries * _TRIALS]
    except (AttributeError, RuntimeError):  # the operator is private, so a torch may lack it
        return BLAS
    _, winner = min(trials, key=lambda trial: trial[0])
    log.info("Matrix products of sizes %s are quicker with %s.", sizes, type(winner).__name__)
    return winner


def _seconds(library: Library, rows: int, inputs: int, outputs: int) -> float:
    """Of a pass forward and back."""
    before, weight = torch.ones(rows, inputs), torch.ones(inputs, outputs)
    gradient = torch.zeros_like(weight)
    started = time.perf_counter()
    after = library.activations(before, weight, weight[0])
    library.product(after, weight.T)
    library.product_into(gradient, before.T, after)
    return time.perf_counter() - started
