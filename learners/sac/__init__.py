"""Soft actor-critic (Haarnoja and others, arXiv 1812.05905), as two halves."""

import torch

from rollcast.learners.half import Half
from rollcast.learners.sac.by_hand import CriticByHand, PolicyByHand
from rollcast.learners.sac.halves import CriticHalf, PolicyHalf
from rollcast.learners.sac.networks import SoftPolicy
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.twins import TwinCritic
from rollcast.shared.records import PartName


def build_half(
    name: PartName, settings: SacSettings, architecture: Architecture, device: torch.device
) -> Half:
    critic = TwinCritic(architecture)
    policy = SoftPolicy(critic.encoder.size, settings, architecture)
    is_by_hand = device.type == "cpu" and architecture.head == "gaussian"
    if name == "policy":
        return (PolicyByHand if is_by_hand else PolicyHalf)(settings, critic, policy, architecture)
    is_by_hand = is_by_hand and architecture.encoder == "flat"
    return (CriticByHand if is_by_hand else CriticHalf)(settings, critic, policy)
