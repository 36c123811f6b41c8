"""FlashSAC (Kim and others, arXiv 2604.04539): SAC with categorical critics and residual networks.

The broker scales rewards so that returns fit the critics' atoms, and actors hold their noise.
"""

import copy
import math

import torch
from torch import Tensor

from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.algorithms.sac import policy_loss, soft_target
from rollcast.learners.batches import Batch
from rollcast.learners.hybrid_actions import ChoiceObjective, sampled
from rollcast.learners.optimizer import Optimizer, cosine
from rollcast.learners.td_stats import TdStats
from rollcast.learners.temperature import Temperature
from rollcast.shared.config.algo_settings import FlashSacSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.categorical_critic import CategoricalTwinCritic
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped
from rollcast.shared.networks.weights import PolyakAverage

_TARGET_ENTROPY = math.log(0.15 * math.sqrt(2 * math.pi * math.e))  # of a Gaussian with σ = 0.15


@shaped(p="twin batch atom", atoms="atom")
def lower_twin(*, p: Tensor, atoms: Tensor) -> Tensor:
    """For each sample, the distribution of the twin whose mean is lower."""
    first, second = p @ atoms
    return torch.where((first <= second).unsqueeze(1), p[0], p[1])


@shaped(z="batch atom", p="batch atom", atoms="atom")
def projected(*, z: Tensor, p: Tensor, atoms: Tensor) -> Tensor:
    """Shares the mass `p` at each `z` between the nearest two of the evenly spaced atoms."""
    last = len(atoms) - 1
    position = ((z - atoms[0]) * (last / (atoms[-1] - atoms[0]))).clamp(0, last)
    below = position.nan_to_num().long().clamp_(max=last - 1)
    p_above = p * (position - below)
    return (
        torch.zeros_like(p).scatter_add_(1, below, p - p_above).scatter_add_(1, below + 1, p_above)
    )


class FlashSac(Algorithm[FlashSacSettings]):
    Settings = FlashSacSettings
    data = "replay"
    heads = {"Box": "bounded_gaussian", "Hybrid": "bounded_gaussian"}
    parts = {
        "critic": Part("critic", private=["target"]),
        "policy": Part("policy", "temperature", private=["choices"]),
    }

    def __init__(self, settings: FlashSacSettings, architecture: Architecture) -> None:
        super().__init__(settings)
        action = architecture.spec.action
        entropy = _TARGET_ENTROPY * action.numbers
        self.critic = CategoricalTwinCritic(architecture)
        self.target = copy.deepcopy(self.critic)
        self.target_average = PolyakAverage(self.target, self.critic)
        self.policy = PolicyNetwork(architecture, shared_encoder=self.critic.encoder)
        self.temperature = Temperature(settings, auto_entropy=entropy, is_bounded=False)
        self.critic_optimizer = Optimizer(self.critic, lr=settings.critic_lr, settings=settings)
        self.policy_optimizer = Optimizer(self.policy, lr=settings.policy_lr, settings=settings)
        self.temperature_optimizer = Optimizer(
            self.temperature, lr=settings.temperature_lr, settings=settings
        )
        self.choices = ChoiceObjective(settings) if action.choices else None

    def update_critic(self, batch: Batch) -> TdStats:
        """Both networks normalise (s, a) and (s′, a′) together, so they see them alike."""
        atoms, x_t = self.critic.atoms, self.critic.inputs(batch.o_t, batch.a_t)
        with torch.no_grad():
            a_tp1, log_pi_tp1 = sampled(self.policy(batch.o_tp1)[0])
            # A terminal observation may be wild, and must not reach the statistics.
            is_terminal = (batch.discount_t == 0).unsqueeze(1)
            x_tp1 = torch.where(is_terminal, x_t, self.target.inputs(batch.o_tp1, a_tp1))
            p_tp1 = lower_twin(p=self.target.log_probs(x_tp1, beside=x_t).exp(), atoms=atoms)
            z_tp1 = atoms - self.temperature.in_values(batch) * log_pi_tp1.unsqueeze(1)
            z_t = batch.r_t.unsqueeze(1) + batch.discount_t.unsqueeze(1) * z_tp1
            target_p_t = projected(z=z_t, p=p_tp1, atoms=atoms)

        log_p_t = self.critic.log_probs(x_t, beside=x_tp1)
        loss = self.critic.loss(log_p_t, target_p_t, batch.importance)
        self.critic_optimizer.minimize(loss, cosine(batch.progress, self.settings.final_lr_scale))
        return TdStats(log_p_t.detach().exp() @ atoms, target_p_t @ atoms)

    def update_policy(self, batch: Batch) -> None:
        """As in SAC, against the lower of the twins' means."""
        alpha = self.temperature(batch)
        lr_scale = cosine(batch.progress, self.settings.final_lr_scale)
        pi, _ = self.policy(batch.o_t)
        a_t, log_pi_t = sampled(pi)
        q_t = self.critic(batch.o_t, a_t).amin(dim=0)
        loss = policy_loss(q_t=q_t, log_pi_t=log_pi_t, alpha=alpha)
        if self.choices:
            loss = loss + self.choices.loss(pi, a_t, self.critic, batch)
        if batch.prior:  # in a run that started from another policy
            loss = loss + batch.prior.loss(pi, batch.o_t, q_t)
        self.policy_optimizer.minimize(loss, lr_scale)
        self.record(action=a_t, entropy=-log_pi_t.detach(), temperature=alpha)
        self.record(**self.temperature.tune(self.temperature_optimizer, log_pi_t, lr_scale))
        if self.choices:
            self.choices.tune(pi, lr_scale)

    def update_targets(self) -> None:
        self.target_average.update(self.settings.tau)

    def td_stats(self, batch: Batch) -> TdStats:
        """By the running statistics, which it leaves as they are."""
        a_tp1, log_pi_tp1 = sampled(self.policy(batch.o_tp1)[0])
        target_t = soft_target(
            r_t=batch.r_t,
            discount_t=batch.discount_t,
            q_tp1=self.target(batch.o_tp1, a_tp1).amin(dim=0),
            log_pi_tp1=log_pi_tp1,
            alpha=self.temperature.in_values(batch),
        )
        return TdStats(self.critic(batch.o_t, batch.a_t), target_t)
