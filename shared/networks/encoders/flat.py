"""The encoder for plain numbers and categories."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.spaces import Leaf
from rollcast.shared.networks.layers import Encoder, Observation
from rollcast.shared.networks.standardised import Standardised, standardised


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
    """An array with no measured scale: as it is, or in [0, 1] if it is of bytes."""

    def __init__(self, leaf: Leaf) -> None:
        super().__init__()
        self.size = leaf.size
        self._is_bytes = leaf.dtype == "uint8" and leaf.kind == "Box"

    def forward(self, numbers: Tensor) -> Tensor:
        return numbers / 255 if self._is_bytes else numbers.float()


def part_for(name: str, leaf: Leaf, architecture: Architecture) -> OneHot | Numbers | Standardised:
    if leaf.is_categorical:
        return OneHot(leaf)
    return standardised(name, leaf.size, architecture) or Numbers(leaf)


class FlatEncoder(Encoder):
    """Lays an observation's arrays end to end, all but `leaving`. It has nothing to train."""

    def __init__(self, architecture: Architecture, leaving: Collection[str] = ()) -> None:
        super().__init__()
        leaves = architecture.spec.seen.items()
        self._named = {
            name: part_for(name, leaf, architecture) for name, leaf in leaves if name not in leaving
        }
        self.parts = nn.ModuleList(self._named.values())
        self.size = sum(part.size for part in self._named.values())

    @property
    def plain(self) -> Encoder:
        return self

    def mute_ignored(self, weight: Tensor) -> None:
        parts = self._named.values()
        for part, columns in zip(parts, weight.split([p.size for p in parts], 1), strict=False):
            if isinstance(part, Standardised):
                columns[:, part.is_ignored] = 0

    def forward(self, observation: Observation) -> Tensor:
        features = [part.forward(as_rows(observation[name])) for name, part in self._named.items()]
        return features[0] if len(features) == 1 else torch.cat(features, dim=1)


def as_rows(array: Tensor) -> Tensor:
    return array if array.ndim == 2 else array.unsqueeze(-1).flatten(1)
