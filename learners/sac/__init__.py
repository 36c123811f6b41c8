"""Soft actor-critic (Haarnoja and others, arXiv 1812.05905), as two halves."""

from rollcast.learners.half import Half
from rollcast.learners.sac.critic import CriticHalf
from rollcast.learners.sac.networks import build_networks
from rollcast.learners.sac.policy import PolicyHalf
from rollcast.shared.artefact import Blueprint
from rollcast.shared.config.algorithms import SacSettings
from rollcast.shared.records import HalfName


def build_half(name: HalfName, settings: SacSettings, blueprint: Blueprint) -> Half:
    critic, policy = build_networks(settings, blueprint)
    if name == "critic":
        return CriticHalf(settings, critic, policy)
    return PolicyHalf(settings, critic, policy, blueprint)
