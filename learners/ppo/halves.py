"""PPO's two halves. Each has a copy of the other's network, and works out the returns itself."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rollcast.learners.half import Half, Lesson
from rollcast.learners.material import Material, Rollout
from rollcast.learners.optimizer import GuardedAdam
from rollcast.learners.ppo import losses
from rollcast.learners.ppo.value import ValueNetwork
from rollcast.shared.config.algo_settings import PpoSettings
from rollcast.shared.networks.layers import load_weights, weights_of
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.records import Tensors

_AT_ONCE = 1_024  # observations, so that a rollout of images needs no more memory than this many


@dataclass(frozen=True)
class Appraisal:
    """A rollout, as the networks see it before they learn from it."""

    v_t: Tensor
    log_pi_t: Tensor
    rho_t: Tensor
    returns: losses.Returns


@torch.no_grad()
def appraise(
    rollout: Rollout, value: ValueNetwork, policy: PolicyNetwork, gae_lambda: float
) -> Appraisal:
    everything = torch.arange(int(rollout.after.max()) + 1, device=rollout.after.device)
    values, outputs = (
        torch.cat([network(rollout.observations_at(part)) for part in everything.split(_AT_ONCE)])
        for network in (value, policy)
    )
    log_pi_t, _ = policy.head.judge(outputs[rollout.before], rollout.a_t)
    rho_t = losses.truncated_importance(log_pi_t=log_pi_t, log_mu_t=rollout.log_mu_t)
    returns = losses.vtrace(
        v_t=values[rollout.before],
        v_tp1=values[rollout.after],
        r_t=rollout.r_t,
        discount_t=rollout.discount_t,
        rho_t=rho_t,
        successor=rollout.successor.tolist(),
        gae_lambda=gae_lambda,
    )
    return Appraisal(values[rollout.before], log_pi_t, rho_t, returns)


def scheduled(schedule: str, material: Material) -> float:
    return material.remaining if schedule == "linear" else 1.0


class ValueHalf(Half):
    def __init__(self, settings: PpoSettings, value: ValueNetwork, policy: PolicyNetwork) -> None:
        super().__init__()
        self._settings = settings
        self.value = value
        self.policy = policy.requires_grad_(False)
        self.optimizer = GuardedAdam(value.parameters(), settings.critic_lr, settings)

    def learn(self, material: Material) -> Lesson:
        settings, lesson = self._settings, Lesson()
        if (rollout := material.rollout) is None:
            return lesson
        adopt_scales(self.value, material.scales)
        before = appraise(rollout, self.value, self.policy, settings.gae_lambda)
        target_t = before.returns.target_t
        self.value.rescale(target_t)
        for steps in rollout.minibatches(settings.batch_size, settings.epochs):
            v_t = self.value(rollout.observations_at(rollout.before[steps]))
            loss = losses.value_loss(v_t=v_t, target_t=target_t[steps]) / self.value.scale.square()
            lr_scale = scheduled(settings.lr_schedule, material)
            lesson.applied.append(self.optimizer.descend(loss, lr_scale))
        lesson.metrics = {
            "critic_loss": loss.detach(),
            "critic_gradient_norm": self.optimizer.gradient_norm,
            "predicted_return": before.v_t,
            "realised_return": target_t,
            "explained_variance": 1
            - (target_t - before.v_t).var(correction=0) / target_t.var(correction=0),
        }
        return lesson

    def scale_values(self, factor: float) -> None:
        self.value.scale_values(factor)

    def share(self) -> Tensors:
        return weights_of(self.value)

    def receive(self, weights: Tensors) -> None:
        load_weights(self.policy, weights)

    def start_from(self, policy: PolicyNetwork) -> None:
        _start_from(policy, self.value, self.policy)


class PolicyHalf(Half):
    def __init__(self, settings: PpoSettings, value: ValueNetwork, policy: PolicyNetwork) -> None:
        super().__init__()
        self._settings = settings
        self.policy = policy
        self.value = value.requires_grad_(False)
        self.optimizer = GuardedAdam(policy.parameters(), settings.policy_lr, settings)

    def learn(self, material: Material) -> Lesson:
        settings, lesson = self._settings, Lesson()
        if (rollout := material.rollout) is None or material.is_holding:
            return lesson
        adopt_scales(self.policy, material.scales)
        before = appraise(rollout, self.value, self.policy, settings.gae_lambda)
        advantage_t = before.returns.advantage_t
        advantage_t = (advantage_t - advantage_t.mean()) / (advantage_t.std(correction=0) + 1e-8)
        clip = settings.clip * scheduled(settings.clip_schedule, material)
        for steps in rollout.minibatches(settings.batch_size, settings.epochs):
            outputs = self.policy(rollout.observations_at(rollout.before[steps]))
            log_pi_t, entropy_t = self.policy.head.judge(outputs, rollout.a_t[steps])
            ratio_t = (log_pi_t - before.log_pi_t[steps]).exp()
            loss = losses.policy_loss(
                ratio_t=ratio_t,
                advantage_t=advantage_t[steps],
                rho_t=before.rho_t[steps],
                clip=clip,
            )
            if settings.entropy_bonus:
                loss = loss - settings.entropy_bonus * entropy_t.mean()
            lr_scale = scheduled(settings.lr_schedule, material)
            lesson.applied.append(self.optimizer.descend(loss, lr_scale))
        ratio_t = ratio_t.detach()
        lesson.actions = rollout.a_t
        lesson.metrics = {
            "policy_loss": loss.detach(),
            "policy_gradient_norm": self.optimizer.gradient_norm,
            "entropy": entropy_t.detach(),
            "policy_kl": ratio_t - 1 - ratio_t.log(),
            "clipped_ratio": ((ratio_t - 1).abs() > clip).float(),
            "importance_weight": before.rho_t,
        }
        return lesson

    def scale_values(self, factor: float) -> None:
        self.value.scale_values(factor)

    def share(self) -> Tensors:
        return weights_of(self.policy)

    def receive(self, weights: Tensors) -> None:
        load_weights(self.value, weights)

    def start_from(self, policy: PolicyNetwork) -> None:
        _start_from(policy, self.value, self.policy)

    def publish(self) -> Tensors:
        return weights_of(self.policy)


def _start_from(earlier: PolicyNetwork, value: ValueNetwork, policy: PolicyNetwork) -> None:
    policy.load_state_dict(earlier.state_dict())
    value.encoder.load_state_dict(earlier.encoder.state_dict())
