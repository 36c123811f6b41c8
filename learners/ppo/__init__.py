"""Proximal policy optimisation (Schulman and others, arXiv 1707.06347), as two halves."""

import torch

from rollcast.learners.half import Half
from rollcast.learners.ppo.halves import PolicyHalf, ValueHalf
from rollcast.learners.ppo.value import ValueNetwork
from rollcast.shared.config.algo_settings import PpoSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.records import PartName


def build_half(
    name: PartName, settings: PpoSettings, architecture: Architecture, device: torch.device
) -> Half:
    half = ValueHalf if name == "critic" else PolicyHalf
    return half(settings, ValueNetwork(architecture), PolicyNetwork(architecture))
