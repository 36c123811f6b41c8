"""Twin delayed DDPG (Fujimoto and others, arXiv 1802.09477).

The delays of its policy and its targets are `algo.policy_interval` and `algo.target_interval`.
"""

import copy

import torch
from torch import Tensor

from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.batches import Batch
from rollcast.learners.optimizer import Optimizer
from rollcast.learners.td_stats import TdStats
from rollcast.shared.config.algo_settings import Td3Settings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.critics import TwinCritic
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped
from rollcast.shared.networks.weights import PolyakAverage


@shaped(a_tp1="batch action", noise="batch action")
def smoothed(*, a_tp1: Tensor, noise: Tensor, clip: float) -> Tensor:
    """The target policy's action with bounded noise, so that a narrow peak in Q is of no use."""
    return (a_tp1 + noise.clamp(-clip, clip)).clamp(-1, 1)


@shaped(r_t="batch", discount_t="batch", q_tp1="twin batch")
def clipped_target(*, r_t: Tensor, discount_t: Tensor, q_tp1: Tensor) -> Tensor:
    """r + discount·min Q̄(s′, a′)."""
    return r_t + discount_t * q_tp1.amin(dim=0)


@shaped(q_t="twin batch")
def policy_loss(*, q_t: Tensor) -> Tensor:
    """The deterministic policy gradient ascends the first twin."""
    return -q_t[0].mean()


class Td3(Algorithm[Td3Settings]):
    Settings = Td3Settings
    data = "replay"
    heads = {"Box": "deterministic"}
    parts = {
        "critic": Part("critic", private=["target", "target_policy"]),
        "policy": Part("policy"),
    }

    def __init__(self, settings: Td3Settings, architecture: Architecture) -> None:
        super().__init__(settings)
        self.critic = TwinCritic(architecture)
        self.policy = PolicyNetwork(architecture, shared_encoder=self.critic.encoder)
        # Copied together, so that the target policy shares the target critic's encoder.
        self.target, self.target_policy = copy.deepcopy((self.critic, self.policy))
        self.target_average = PolyakAverage(self.target, self.critic)
        self.target_policy_average = PolyakAverage(self.target_policy, self.policy)
        self.critic_optimizer = Optimizer(self.critic, lr=settings.critic_lr, settings=settings)
        self.policy_optimizer = Optimizer(self.policy, lr=settings.policy_lr, settings=settings)

    def update_critic(self, batch: Batch) -> TdStats:
        td = self.td_stats(batch)
        self.critic_optimizer.minimize(self.critic.loss(td.q_t, td.target_t, batch.importance))
        return td

    def update_policy(self, batch: Batch) -> None:
        pi, _ = self.policy(batch.o_t)
        q_t = self.critic(batch.o_t, pi.mode())
        loss = policy_loss(q_t=q_t)
        if batch.prior:  # in a run that started from another policy
            loss = loss + batch.prior.loss(pi, batch.o_t, q_t)
        self.policy_optimizer.minimize(loss)
        self.record(action=pi.mode())

    def update_targets(self) -> None:
        self.target_average.update(self.settings.tau)
        self.target_policy_average.update(self.settings.tau)

    def td_stats(self, batch: Batch) -> TdStats:
        with torch.no_grad():
            pi, _ = self.target_policy(batch.o_tp1)
            noise = self.settings.target_noise * torch.randn_like(pi.mode())
            a_tp1 = smoothed(a_tp1=pi.mode(), noise=noise, clip=self.settings.target_noise_clip)
            q_tp1 = self.target(batch.o_tp1, a_tp1)
            target_t = clipped_target(r_t=batch.r_t, discount_t=batch.discount_t, q_tp1=q_tp1)
        return TdStats(self.critic(batch.o_t, batch.a_t), target_t)
