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
        self._is_channels_last = {name: spec.leaves[name].is_channels_last for name in images}

    def __call__(self, observation: Observation) -> Observation:
        shifted = dict(observation)
        for name, is_channels_last in self._is_channels_last.items():
            images = shifted[name] if is_channels_last else shifted[name].unsqueeze(-1)
            planes = images.reshape(len(images), -1, *images.shape[-3:])
            shifted[name] = self._shifted(planes).view_as(shifted[name])
        return shifted

    def _shifted(self, images: Tensor) -> Tensor:
        """Of [sample, plane, height, width, channel]. It copies whole rows, which is quick."""
        count, planes, height, width, channels = images.shape
        most, device = self._pixels, images.device
        down, right = torch.randint(-most, most + 1, (2, count, 1, 1), device=device)
        first, last = (images.narrow(3, x, 1).expand(-1, -1, -1, most, -1) for x in (0, -1))
        padded = torch.cat([first, images, last], dim=3)
        # Each row of the result is a run of numbers in `padded`. `unfold` is a view of every such
        # run, so one look-up by their starts copies them all.
        tops = height * torch.arange(count * planes, device=device).view(count, planes, 1)
        rows = tops + (torch.arange(height, device=device) + down).clamp(0, height - 1)
        starts = (rows * (width + 2 * most) + most + right) * channels
        return padded.flatten().unfold(0, width * channels, 1).index_select(0, starts.flatten())
