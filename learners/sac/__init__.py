"""Soft actor-critic (Haarnoja and others, arXiv 1812.05905), as two halves."""

from rollcast.learners.half import Half
from rollcast.learners.sac.halves import CriticHalf, PolicyHalf
from rollcast.learners.sac.networks import SoftPolicy
from rollcast.shared.artefact import Blueprint
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.networks.twins import TwinCritic
from rollcast.shared.records import HalfName


def build_half(name: HalfName, settings: SacSettings, blueprint: Blueprint) -> Half:
    critic = TwinCritic(blueprint)
    policy = SoftPolicy(critic.encoder.size, settings, blueprint)
    if name == "critic":
        return CriticHalf(settings, critic, policy)
    return PolicyHalf(settings, critic, policy, blueprint)
