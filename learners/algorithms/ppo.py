"""Proximal policy optimisation (Schulman and others, arXiv 1707.06347).

Steps may come from an older policy than π₀, the one before this rollout, so they are weighted by
V-trace's ρ. Without lag ρ is 1, and this is PPO with GAE as published.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from rollcast.learners.advantages import Minibatch, compute_advantages
from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.batches import Rollout
from rollcast.learners.optimizer import Optimizer
from rollcast.shared.config.algo_settings import PpoSettings, Schedule
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.critics import ValueCritic
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped


@shaped(ratio_t="batch", advantage_t="batch", rho_t="batch")
def policy_loss(*, ratio_t: Tensor, advantage_t: Tensor, rho_t: Tensor, clip: float) -> Tensor:
    """−ρ·min(r·A, clip(r)·A), where r = π/π₀: equation 7, decoupled as in arXiv 2110.00641."""
    clipped = ratio_t.clamp(1 - clip, 1 + clip)
    return -(rho_t * torch.minimum(ratio_t * advantage_t, clipped * advantage_t)).mean()


def annealed(schedule: Schedule, progress: float) -> float:
    return 1 - progress if schedule == "linear" else 1.0


class Ppo(Algorithm[PpoSettings]):
    Settings = PpoSettings
    data = "rollouts"
    heads = {
        "Box": "clipped",
        "Discrete": "categorical",
        "MultiDiscrete": "categorical",
        "MultiBinary": "categorical",
        "Hybrid": "clipped",
    }
    parts = {"critic": Part("critic"), "policy": Part("policy")}

    def __init__(self, settings: PpoSettings, architecture: Architecture) -> None:
        super().__init__(settings)
        self.critic = ValueCritic(architecture)
        self.policy = PolicyNetwork(architecture)
        self.critic_optimizer = Optimizer(self.critic, lr=settings.critic_lr, settings=settings)
        self.policy_optimizer = Optimizer(self.policy, lr=settings.policy_lr, settings=settings)

    def batches(self, rollout: Rollout) -> Iterator[Minibatch]:
        settings = self.settings
        advantages = compute_advantages(rollout, self.critic, self.policy, settings.gae_lambda)
        self.critic.rescale(advantages.target_t)
        self.record(**advantages.metrics())
        return advantages.standardised().minibatches(settings.batch_size, settings.epochs)

    def update_critic(self, batch: Minibatch) -> None:
        loss = self.critic.loss(self.critic(batch.o_t), batch.target_t)
        self.critic_optimizer.minimize(loss, annealed(self.settings.lr_schedule, batch.progress))

    def update_policy(self, batch: Minibatch) -> None:
        settings = self.settings
        clip = settings.clip * annealed(settings.clip_schedule, batch.progress)
        pi, _ = self.policy(batch.o_t)
        log_ratio_t, entropy_t = pi.log_prob(batch.a_t) - batch.log_pi_t, pi.entropy()
        ratio_t = log_ratio_t.exp()
        loss = policy_loss(
            ratio_t=ratio_t, advantage_t=batch.advantage_t, rho_t=batch.rho_t, clip=clip
        )
        if settings.entropy_bonus:
            loss = loss - settings.entropy_bonus * entropy_t.mean()
        self.policy_optimizer.minimize(loss, annealed(settings.lr_schedule, batch.progress))

        change_t = ratio_t.detach() - 1
        self.record(
            action=batch.a_t,
            entropy=entropy_t,
            policy_kl=change_t - log_ratio_t.detach(),
            clipped_ratio=change_t.abs() > clip,
            importance_weight=batch.rho_t,
        )
