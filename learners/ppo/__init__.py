"""Proximal policy optimisation (Schulman and others, arXiv 1707.06347), as two halves."""

import torch

from rollcast.learners.half import Half
from rollcast.learners.ppo.halves import PolicyHalf, ValueHalf
from rollcast.learners.ppo.value import ValueNetwork
from rollcast.shared.artefact import Blueprint
from rollcast.shared.config.algo_settings import PpoSettings
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.records import HalfName


def build_half(
    name: HalfName, settings: PpoSettings, blueprint: Blueprint, device: torch.device
) -> Half:
    half = ValueHalf if name == "critic" else PolicyHalf
    return half(settings, ValueNetwork(blueprint), PolicyNetwork(blueprint))
