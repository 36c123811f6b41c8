"""Random shifts of images (Kostrikov and others, arXiv 2004.13649)."""

import torch
from torch import Tensor

from rollcast.shared.config.algo_settings import AlgoSettings, OffPolicySettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.layers import Observation


class RandomShift:
    """Each sample moves by its own amount, the same in all its frames. Edges are repeated."""

    def __init__(self, architecture: Architecture, settings: AlgoSettings) -> None:
        self._pixels = settings.random_shift if isinstance(settings, OffPolicySettings) else 0
        spec = architecture.spec
        # To a flat encoder, an image is only numbers.
        images = spec.images if self._pixels and architecture.encoder != "flat" else []
        self._axes = {
            name: (-3, -2) if spec.leaves[name].is_channels_last else (-2, -1) for name in images
        }

    def __call__(self, observation: Observation) -> Observation:
        shifted = dict(observation)
        for name, axes in self._axes.items():
            for axis in axes:
                shifted[name] = self._along(axis, shifted[name])
        return shifted

    def _along(self, axis: int, images: Tensor) -> Tensor:
        count, length, device = len(images), images.shape[axis], images.device
        shifts = torch.randint(-self._pixels, self._pixels + 1, (count, 1), device=device)
        sources = (torch.arange(length, device=device) + shifts).clamp(0, length - 1)
        shape = [count] + [1] * (images.ndim - 1)
        shape[axis] = length
        return images.gather(axis, sources.view(shape).expand_as(images))
