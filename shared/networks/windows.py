"""Picks a batch's own steps out of windows of consecutive ones."""

import torch
from torch import Tensor

from rollcast.shared.data.windows import POSITION
from rollcast.shared.networks.layers import Observation


def present(observation: Observation, name: str) -> Tensor:
    """That array at the steps that are acted on, whether or not the batch is of windows."""
    if POSITION not in observation:
        return observation[name]
    return picked(observation[name], observation[POSITION])


def picked(windows: Tensor, position: Tensor) -> Tensor:
    """From [window, step, ...] to [sample, ...]."""
    if position.ndim == 2:
        starts = windows.shape[1] * torch.arange(len(windows), device=position.device)
        position = (starts.unsqueeze(1) + position).flatten()
    return windows.flatten(0, 1).index_select(0, position)
