"""Moves weights between modules, and to and from plain arrays."""

from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from rollcast.shared.records import Array, Tensors


class PolyakAverage:
    """For frequent updates. It finds the tensors once, which takes longer than to average them."""

    def __init__(self, average: nn.Module, online: nn.Module) -> None:
        self._average, self._online = average, online
        self._buffers = list(zip(_buffer_places(average), _buffer_places(online), strict=True))

    @cached_property
    def _parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        """As of the first update, by when they are on their device."""
        return list(self._average.parameters()), list(self._online.parameters())

    @torch.no_grad()
    def update(self, tau: float) -> None:
        get_ema_multi_avg_fn(1 - tau)(*self._parameters, None)
        for own, latest in self._buffers:
            getattr(*own).copy_(getattr(*latest))


def _buffer_places(network: nn.Module) -> list[tuple[nn.Module, str]]:
    """Each one's owner and name, since moving a module to a device replaces its buffers."""
    return [
        (each, name) for each in network.modules() for name, _ in each.named_buffers(recurse=False)
    ]


def polyak_update(average: nn.Module, online: nn.Module, tau: float) -> None:
    """average ← (1 − τ)·average + τ·online. Buffers, such as a normaliser's, are copied."""
    PolyakAverage(average, online).update(tau)


def weights_of(module: nn.Module) -> Tensors:
    return as_arrays(module.state_dict())


def load_weights(module: nn.Module, weights: Tensors) -> None:
    module.load_state_dict(as_tensors(weights))


def as_arrays(tensors: Mapping[str, Tensor]) -> Tensors:
    """Copies, which training will not touch."""
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in tensors.items()}


def as_tensor(array: Array, device: torch.device | None = None) -> Tensor:
    # An array that views a frame is read-only, and may be misaligned.
    usable = array.flags.writeable and array.flags.aligned
    tensor = torch.from_numpy(array if usable else array.copy())
    return tensor.to(device, non_blocking=True) if device else tensor


def as_tensors(
    arrays: Mapping[str, Array], device: torch.device | None = None
) -> dict[str, Tensor]:
    return {name: as_tensor(array, device) for name, array in arrays.items()}
