"""The layer that scales an array, by what the broker has measured of it."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.scaling import CLIP, IGNORED, LINEAR, Scale, scaled_arrays
from rollcast.shared.networks.weights import as_tensor

# float32 would round away their small changes on a large offset.
_WIDE = ("float64", "int32", "uint32", "int64", "uint64")
_FARTHEST = 1e4  # spreads, which are compressed to about 15


class Standardised(nn.Module):
    """For the array of that name, along a last axis of `size`. Until it has a scale, it gives 0."""

    mean: Tensor
    std: Tensor
    is_frozen: Tensor

    def __init__(self, name: str, size: int, architecture: Architecture) -> None:
        super().__init__()
        self.name, self.size = name, size
        is_measured = architecture.scaling == "measured"
        self._compresses = is_measured and scaled_arrays(architecture)[name] != "image"
        is_wide = is_measured and architecture.spec.stored[name].dtype in _WIDE
        dtype = torch.float64 if is_wide else torch.float32
        self.register_buffer("mean", torch.zeros(size, dtype=dtype))
        self.register_buffer("std", torch.full((size,), IGNORED, dtype=dtype))
        self.register_buffer("is_frozen", torch.zeros(size, dtype=torch.bool), persistent=False)

    @property
    def is_ignored(self) -> Tensor:
        return self.std >= IGNORED

    def adopt(self, scale: Scale) -> None:
        """It is that of one frame or pixel, and serves for each."""
        for own, new in ((self.mean, scale.centre), (self.std, scale.spread)):
            tiled = as_tensor(new).to(own.dtype).to(own.device).repeat(self.size // new.size)
            own.copy_(torch.where(self.is_frozen, own, tiled))

    def freeze(self) -> None:
        """Keep each scale that is in use, since a trained policy would not survive a new one."""
        self.is_frozen.copy_(~self.is_ignored)

    def forward(self, numbers: Tensor) -> Tensor:
        scores = (numbers.to(self.mean.dtype) - self.mean).div_(self.std)
        if not self._compresses:
            return scores.clamp_(-CLIP, CLIP).float()
        scores = scores.clamp_(-_FARTHEST, _FARTHEST).float()
        linear = scores.clamp(-LINEAR, LINEAR)
        return scores.sub_(linear).asinh_().add_(linear)


def standardised(name: str, size: int, architecture: Architecture) -> Standardised | None:
    """None if that array is not scaled."""
    return Standardised(name, size, architecture) if name in scaled_arrays(architecture) else None


def scaling_layers(network: nn.Module) -> list[Standardised]:
    return [layer for layer in network.modules() if isinstance(layer, Standardised)]


def adopt_scales(network: nn.Module, scales: Mapping[str, Scale]) -> None:
    for layer in scaling_layers(network):
        if layer.name in scales:
            layer.adopt(scales[layer.name])
