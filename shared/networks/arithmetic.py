"""Quicker arithmetic for a learner's large layers. Weights, losses and actors keep float32."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_LARGE_LAYER = 1 << 16  # weights
_LONG_BATCH = 1 << 10
_LARGE_PRODUCT = 1 << 23  # multiplications. With less, oneDNN's cost for each call outweighs it.


class Accelerated(nn.Module):
    """A network that says which of its layers may compute in bfloat16."""

    uses_bfloat16 = False

    def autocast(self, like: Tensor) -> contextlib.AbstractContextManager[object]:
        if not self.uses_bfloat16:
            return contextlib.nullcontext()
        return torch.autocast(like.device.type, torch.bfloat16)

    def dtype_for(self, weight: Tensor) -> torch.dtype:
        """For a small layer, converting would cost more than it saves."""
        is_large = weight.shape[-2:].numel() >= _LARGE_LAYER
        return torch.bfloat16 if self.uses_bfloat16 and is_large else weight.dtype


class AcceleratedLinear(Accelerated, nn.Linear):
    """For a hidden layer."""

    def forward(self, inputs: Tensor) -> Tensor:
        dtype = self.dtype_for(self.weight)
        return linear(inputs.to(dtype), self.weight.to(dtype), self.bias.to(dtype)).to(inputs.dtype)


class InputLinear(nn.Linear):
    """For a first layer. It keeps float32, or the inputs would be rounded to three digits."""

    def forward(self, inputs: Tensor) -> Tensor:
        weight: Tensor = self.weight
        if self.training and len(inputs) >= _LONG_BATCH:
            # With few inputs, its gradient is several times quicker in the other layout.
            weight = weight.t().contiguous().t()
        return linear(inputs, weight, self.bias)


def use_bfloat16(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Accelerated):
            module.uses_bfloat16 = True


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and not {"avx512_bf16", "amx_bf16"}.isdisjoint(_cpu_info())


@contextlib.contextmanager
def onednn_products() -> Iterator[None]:
    """Has oneDNN multiply float32 matrices, in place of MKL. Ask `prefers_onednn` first.

    torch's only switch for that also permits rounding to bfloat16, which oneDNN does only on
    processors with AMX. oneDNN keeps a kernel for each shape, so shapes that vary cost up to 1 GB.
    """
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def prefers_onednn(network: nn.Module, batch_size: int, device: torch.device) -> bool:
    """MKL leaves AVX-512 unused on AMD's processors, so large products take twice as long."""
    layers = (each.shape[-2:].numel() for each in network.parameters() if each.ndim > 1)
    return (
        device.type == "cpu"
        and batch_size * max(layers, default=0) >= _LARGE_PRODUCT
        and {"AuthenticAMD", "avx512f"} <= _cpu_info()
        and onednn_keeps_float32()
    )


@functools.cache
def onednn_keeps_float32() -> bool:
    """Tried on a number that needs every bit of a float32."""
    numbers = torch.full((256, 256), 1 + torch.finfo(torch.float32).eps, dtype=torch.float32)
    identity = torch.eye(256, dtype=torch.float32)
    with onednn_products():
        return torch.equal(identity @ numbers @ identity, numbers)


def _cpu_info() -> set[str]:
    info = Path("/proc/cpuinfo")
    return set(info.read_text().split()) if info.exists() else set()
