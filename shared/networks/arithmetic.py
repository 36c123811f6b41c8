"""Quicker arithmetic for a learner's large layers. Weights, losses and actors keep float32."""

import contextlib
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_LARGE_LAYER = 1 << 16  # weights
# For less, converting to oneDNN's layout and back costs more than it saves.
_LARGE_PRODUCT, _NARROWEST = 1 << 23, 64  # multiplications, and units


class Accelerated(nn.Module):
    """A network that says, with `autocast` or `linear`, which of its layers may be sped up."""

    uses_bfloat16 = False
    uses_onednn = False

    def autocast(self, like: Tensor) -> contextlib.AbstractContextManager[object]:
        if not self.uses_bfloat16:
            return contextlib.nullcontext()
        return torch.autocast(like.device.type, torch.bfloat16)

    def suits_bfloat16(self, weight: Tensor) -> bool:
        return self.uses_bfloat16 and weight.numel() >= _LARGE_LAYER

    def suits_onednn(self, inputs: Tensor, weight: Tensor) -> bool:
        return (
            self.uses_onednn
            and min(weight.shape) >= _NARROWEST
            and len(inputs) * weight.numel() >= _LARGE_PRODUCT
        )

    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if self.suits_bfloat16(weight):
            return linear(inputs.bfloat16(), weight.bfloat16(), bias.bfloat16()).float()
        if self.suits_onednn(inputs, weight):
            return linear(inputs.to_mkldnn(), weight, bias).to_dense()
        return linear(inputs, weight, bias)


class AcceleratedLinear(Accelerated, nn.Linear):
    """For a hidden layer."""

    def forward(self, inputs: Tensor) -> Tensor:
        return self.linear(inputs, self.weight, self.bias)


def use_bfloat16(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Accelerated):
            module.uses_bfloat16 = True


def use_onednn(network: nn.Module) -> None:
    """It is still float32, but has no second derivatives."""
    for module in network.modules():
        if isinstance(module, Accelerated):
            module.uses_onednn = True


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and not {"avx512_bf16", "amx_bf16"}.isdisjoint(_cpu_info())


def prefers_onednn(device: torch.device) -> bool:
    """torch's usual library, MKL, leaves AVX-512 unused on AMD's processors."""
    has_onednn = device.type == "cpu" and torch.backends.mkldnn.is_available()
    return has_onednn and {"AuthenticAMD", "avx512f"} <= _cpu_info()


def _cpu_info() -> set[str]:
    info = Path("/proc/cpuinfo")
    return set(info.read_text().split()) if info.exists() else set()
