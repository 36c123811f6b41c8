"""The encoder for plain numbers and categories."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor, nn

from rollcast.shared.artefact import Blueprint
from rollcast.shared.bundle import Moments
from rollcast.shared.networks.layers import Encoder, Observation, as_tensor
from rollcast.shared.spaces import Leaf

_CLIP = 10.0  # standard deviations


class OneHot(nn.Module):
    """Each number of a Discrete or MultiDiscrete array as one feature per value it can take."""

    source: Tensor
    value: Tensor

    def __init__(self, leaf: Leaf) -> None:
        super().__init__()
        bounds = zip(leaf.low, leaf.high, strict=True)
        values = [torch.arange(int(low), int(high) + 1) for low, high in bounds]
        sources = [torch.full_like(each, index) for index, each in enumerate(values)]
        self.register_buffer("source", torch.cat(sources), persistent=False)
        self.register_buffer("value", torch.cat(values), persistent=False)
        self.size = len(self.value)

    def forward(self, numbers: Tensor) -> Tensor:
        return (numbers.long()[:, self.source] == self.value).float()


class Numbers(nn.Module):
    """An array as it is, or in [0, 1] if it is an image."""

    def __init__(self, leaf: Leaf) -> None:
        super().__init__()
        self.size = leaf.size
        self._is_image = leaf.dtype == "uint8" and leaf.kind == "Box"

    def forward(self, numbers: Tensor) -> Tensor:
        return numbers / 255 if self._is_image else numbers.float()


class Standardised(nn.Module):
    """An array less its mean, over its standard deviation, as the broker has measured them."""

    mean: Tensor
    std: Tensor

    def __init__(self, leaf: Leaf) -> None:
        super().__init__()
        self.size = leaf.size
        self.register_buffer("mean", torch.zeros(leaf.size))
        self.register_buffer("std", torch.ones(leaf.size))

    def adopt(self, moments: Moments) -> None:
        """They are those of one frame, and serve for each in a stack."""
        by_frame = (-1, moments.mean.size)
        mean, std = as_tensor(moments.mean), (as_tensor(moments.variance) + 1e-8).sqrt()
        self.mean.view(by_frame).copy_(mean.flatten(), non_blocking=True)
        self.std.view(by_frame).copy_(std.flatten(), non_blocking=True)

    def forward(self, numbers: Tensor) -> Tensor:
        return ((numbers.float() - self.mean) / self.std).clamp(-_CLIP, _CLIP)


def part_for(leaf: Leaf, blueprint: Blueprint) -> OneHot | Numbers | Standardised:
    if leaf.is_categorical:
        return OneHot(leaf)
    if leaf.kind == "Box" and blueprint.normalize_observations:
        return Standardised(leaf)
    return Numbers(leaf)


class FlatEncoder(Encoder):
    """Lays an observation's arrays end to end, all but `leaving`. It has nothing to train."""

    def __init__(self, blueprint: Blueprint, leaving: Collection[str] = ()) -> None:
        super().__init__()
        leaves = blueprint.spec.seen.items()
        self._named = {
            name: part_for(leaf, blueprint) for name, leaf in leaves if name not in leaving
        }
        self.parts = nn.ModuleList(self._named.values())
        self.size = sum(part.size for part in self._named.values())

    def adopt(self, moments: Mapping[str, Moments]) -> None:
        for name, part in self._named.items():
            if isinstance(part, Standardised) and name in moments:
                part.adopt(moments[name])

    def forward(self, observation: Observation) -> Tensor:
        features = [part.forward(as_rows(observation[name])) for name, part in self._named.items()]
        return features[0] if len(features) == 1 else torch.cat(features, dim=1)


def as_rows(array: Tensor) -> Tensor:
    return array if array.ndim == 2 else array.unsqueeze(-1).flatten(1)
