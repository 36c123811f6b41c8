"""bfloat16 for a learner's large layers. Weights, losses and actors keep float32."""

import contextlib
from pathlib import Path

import torch
from torch import Tensor, nn

_CPU_FLAGS = {"avx512_bf16", "amx_bf16"}
_LARGE_LAYER = 1 << 16  # weights


class MixedPrecision(nn.Module):
    """A network that says, with `autocast`, which of its layers may use bfloat16."""

    uses_bfloat16 = False

    def autocast(self, like: Tensor) -> contextlib.AbstractContextManager[object]:
        if not self.uses_bfloat16:
            return contextlib.nullcontext()
        return torch.autocast(like.device.type, torch.bfloat16)


class MixedLinear(MixedPrecision, nn.Linear):
    """For a hidden layer. In a small one, the conversions would cost more than they save."""

    def forward(self, inputs: Tensor) -> Tensor:
        if self.weight.numel() < _LARGE_LAYER:
            return super().forward(inputs)
        with self.autocast(inputs):
            return super().forward(inputs).float()


def use_bfloat16(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, MixedPrecision):
            module.uses_bfloat16 = True


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type != "cpu":
        return False
    info = Path("/proc/cpuinfo")
    return info.exists() and not _CPU_FLAGS.isdisjoint(info.read_text().split())
