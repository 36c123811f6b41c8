"""The convolutional network of Mnih and others (Nature 518, 2015), for images of any layout."""

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.standardised import standardised


def as_planes(images: Tensor, is_channels_last: bool) -> Tensor:
    """[batch, planes, height, width], with a plane for each channel of each frame."""
    if is_channels_last:
        images = images.movedim(-1, -3)
    return images.unsqueeze(1).flatten(1, -3)


class NatureCnn(nn.Module):
    size = 64

    def __init__(self, name: str, architecture: Architecture) -> None:
        super().__init__()
        frame, frames = architecture.spec.leaves[name], architecture.spec.frames
        self._is_channels_last = frame.is_channels_last
        blank = as_planes(torch.zeros(1, frames, *frame.shape), self._is_channels_last)
        # It takes a whole row of pixels at a time, which is quicker than one pixel's few planes.
        self.scaling = standardised(name, blank.shape[3] * blank.shape[1], architecture)
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(blank.shape[1], 32, 8, stride=4), nn.ReLU(inplace=True)),
            *(nn.Conv2d(32, 64, 4, stride=2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(inplace=True)),
            nn.Flatten(),
        )
        with torch.no_grad():
            width = self.convolutions(blank).shape[1]
        # The paper has 512 rectified features. Off-policy, so many drown out the action and any
        # vector beside them, so these are few and bounded (Yarats and others, arXiv 1910.01741).
        self.summary = nn.Sequential(
            nn.Linear(width, self.size), nn.LayerNorm(self.size), nn.Tanh()
        )
        for layer in self.modules():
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
        pixels = rows.view_as(raw).movedim(-1, 1)
        features: Tensor = self.summary(self.convolutions(pixels))
        return features
