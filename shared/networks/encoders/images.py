"""Convolutional networks, for images and grids of any layout."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d
from torch.nn.utils.parametrizations import spectral_norm

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.arithmetic import Accelerated
from rollcast.shared.networks.standardised import standardised

_SQUEEZED_FEATURES = 64
_IMPALA_CHANNELS = (32, 64, 64)
_NATURE_SIDE, _IMPALA_SIDE = 7, 6  # of their last feature maps, at most
_GRID_CHANNELS, _GRID_PATTERNS = 16, 32
_CELL_SCALE = 0.25
_MOTION_GAIN = 4.0
_MIXED_AT_ONCE = 16  # numbers
_BACKGROUND_SHARE = 0.9  # of a frame's mean. What is left still shows its brightness.


def as_planes(images: Tensor, is_channels_last: bool) -> Tensor:
    """[batch, planes, height, width], with a plane for each channel of each frame."""
    if is_channels_last:
        images = images.movedim(-1, -3)
    return images.unsqueeze(1).flatten(1, -3)


def nature(planes: int) -> list[nn.Module]:
    """Mnih and others, Nature 518, 2015."""
    return [
        *(nn.Conv2d(planes, 32, 8, stride=4), nn.ReLU(inplace=True)),
        *(nn.Conv2d(32, 64, 4, stride=2), nn.ReLU(inplace=True)),
        *(nn.Conv2d(64, 64, 3), nn.ReLU(inplace=True)),
    ]


def pooled_nature(planes: int) -> list[nn.Module]:
    """The same at 84×84."""
    return [*nature(planes), Pooled(_NATURE_SIDE)]


def impala(planes: int) -> list[nn.Module]:
    """Espeholt and others, arXiv 1802.01561, twice as wide and pooled as in arXiv 2411.03820."""
    layers: list[nn.Module] = []
    for before, after in zip((planes, *_IMPALA_CHANNELS), _IMPALA_CHANNELS, strict=False):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, stride=2, padding=1)]
        layers += [ImpalaBlock(after), ImpalaBlock(after)]
    return [*layers, nn.ReLU(), Pooled(_IMPALA_SIDE)]


def for_a_grid(planes: int) -> list[nn.Module]:
    first = nn.Conv2d(planes, _GRID_CHANNELS, 3, padding=1)
    return [first, nn.ReLU(inplace=True), WhereAndWhat()]


_CNNS = {"nature": pooled_nature, "impala": impala, "squeezed": nature}


class ImpalaBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second = (
            spectral_norm(nn.Conv2d(channels, channels, 3, padding=1)) for _ in range(2)
        )
        self.layers = nn.Sequential(nn.ReLU(), first, nn.ReLU(inplace=True), second)

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.layers(maps)
        return maps + change


class WhereAndWhat(nn.Module):
    """A grid's maps cell by cell, and the patterns that a second convolution finds anywhere.

    A pattern is learnt once for every place. The cells are many, and are scaled down so that they
    do not drown the patterns out.
    """

    def __init__(self) -> None:
        super().__init__()
        self.patterns = nn.Conv2d(_GRID_CHANNELS, _GRID_PATTERNS, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        anywhere = max_pool2d(self.patterns(maps), maps.shape[2:]).relu()
        return torch.cat([_CELL_SCALE * maps.flatten(1), anywhere.flatten(1)], dim=1)


class Foreground(nn.Module):
    """The newest frame less most of its mean, and each older one as its difference from that.

    Nothing is lost. But a background that is the same in every frame would outweigh a small ball,
    and the Nature CNN then settles on giving every screen the same value.
    """

    mixing: Tensor
    background: Tensor

    def __init__(self, frames: int, channels: int, width: int) -> None:
        super().__init__()
        by_frame = _MOTION_GAIN * torch.eye(frames)
        by_frame[-1] = -_MOTION_GAIN
        by_frame[-1, -1] = 1
        background = torch.zeros(frames * channels)
        background[-channels:] = _BACKGROUND_SHARE
        # A product over several pixels at once is quicker than one over a pixel's few planes.
        pixels = math.gcd(width, max(1, _MIXED_AT_ONCE // (frames * channels)))
        mixing = torch.block_diag(*pixels * [torch.kron(by_frame, torch.eye(channels))])
        self.register_buffer("mixing", mixing, persistent=False)
        self.register_buffer("background", background, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """Of [batch, height, width, planes]. Whole rows are quicker than a pixel's few planes."""
        _, _, width, planes = pixels.shape
        rows = (pixels.flatten(2).unflatten(2, (-1, len(self.mixing))) @ self.mixing).flatten(2)
        means = rows.mean(dim=1).unflatten(1, (width, planes)).mean(dim=1)
        centred: Tensor = rows.sub_((self.background * means).repeat(1, width).unsqueeze(1))
        return centred.view_as(pixels)


class Pooled(nn.Module):
    """Maxima over a fixed number of windows, so that a larger screen adds no weights."""

    def __init__(self, windows: int) -> None:
        super().__init__()
        self._windows = windows

    def forward(self, maps: Tensor) -> Tensor:
        window = [math.ceil(side / self._windows) for side in maps.shape[2:]]
        return maps if window == [1, 1] else max_pool2d(maps, window, ceil_mode=True)


class Cnn(Accelerated):
    """The architecture's own for an image, and two convolutions for a grid."""

    def __init__(self, name: str, architecture: Architecture) -> None:
        super().__init__()
        spec = architecture.spec
        self._is_channels_last = spec.leaves[name].is_channels_last
        blank = as_planes(torch.zeros(1, *spec.seen[name].shape), self._is_channels_last)
        # It takes a whole row of pixels at a time, which is quicker than one pixel's few planes.
        self.scaling = standardised(name, blank.shape[3] * blank.shape[1], architecture)
        self.foreground: nn.Module = nn.Identity()
        if architecture.cnn == "nature" and name in spec.images:
            frames = spec.frames if name in spec.stacked else 1
            self.foreground = Foreground(frames, blank.shape[1] // frames, blank.shape[3])
        layers = _CNNS[architecture.cnn] if name in spec.images else for_a_grid
        self.convolutions = nn.Sequential(*layers(blank.shape[1]), nn.Flatten())
        with torch.no_grad():
            self.size: int = self.convolutions(blank).shape[1]
        self.summary = nn.Sequential()
        if architecture.cnn == "squeezed":
            # Many features would drown out an action that a critic reads beside them, so these
            # are few and bounded (Yarats and others, arXiv 1910.01741).
            width, self.size = self.size, _SQUEEZED_FEATURES
            self.summary.extend([nn.Linear(width, self.size), nn.LayerNorm(self.size), nn.Tanh()])
        patterns = [each.patterns for each in self.convolutions if isinstance(each, WhereAndWhat)]
        for layer in (*self.convolutions, *self.summary, *patterns):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                # With torch's own start, the biases drown out a mostly dark picture.
                nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.get_parameter("bias"))

    def mute_ignored(self) -> None:
        if self.scaling:
            weight = self.convolutions[0].get_parameter("weight")
            weight[:, self.scaling.is_ignored[: weight.shape[1]]] = 0

    def forward(self, images: Tensor) -> Tensor:
        # Convolutions on a CPU are half as fast again with the planes last in memory.
        raw = as_planes(images, self._is_channels_last).movedim(1, -1).contiguous()
        rows = self.scaling(raw.flatten(2)) if self.scaling else raw.float() / 255
        pixels = self.foreground(rows.view_as(raw))
        with self.autocast(rows):
            maps = self.convolutions(pixels.movedim(-1, 1))
        features: Tensor = self.summary(maps.float())
        return features
