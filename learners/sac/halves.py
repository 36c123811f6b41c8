"""SAC's two halves: the critics' soft target, and the update of the policy and the temperature."""

import torch
from torch import Tensor

from rollcast.learners.half import Lesson
from rollcast.learners.material import Batch, Material
from rollcast.learners.off_policy.critic import TwinCriticHalf
from rollcast.learners.off_policy.policy import HeadHalf
from rollcast.learners.optimizer import GuardedAdam
from rollcast.learners.sac import losses
from rollcast.learners.sac.networks import SoftPolicy
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.twins import Sight, TwinCritic


class CriticHalf(TwinCriticHalf):
    policy: SoftPolicy

    def learn(self, material: Material) -> Lesson:
        self.policy.measured_scale = material.measured_scale
        return super().learn(material)

    def scale_values(self, factor: float) -> None:
        super().scale_values(factor)
        self.policy.scale_temperature(factor)

    def target_of(self, batch: Batch) -> Tensor:
        q_tp1, log_pi_tp1, _ = self.policy.trial(
            self.critic.encoder(batch.o_tp1), self.target, self.target.see(batch.o_tp1).view
        )
        return losses.soft_target(
            r_t=batch.r_t,
            discount_t=batch.discount_t,
            q_tp1=q_tp1,
            log_pi_tp1=log_pi_tp1 + self.policy.unpaid_entropy,
            temperature=self.bonus_weight(batch),
        )

    def bonus_weight(self, batch: Batch) -> Tensor:
        """A shield holds Q against `calf.q_max`, so under one the bonus stays out of Q."""
        return self.policy.temperature * (not batch.is_shielded)


class PolicyHalf(HeadHalf):
    policy: SoftPolicy

    def __init__(
        self,
        settings: SacSettings,
        critic: TwinCritic,
        policy: SoftPolicy,
        architecture: Architecture,
    ) -> None:
        super().__init__(settings, critic, policy, architecture)
        self._tunes_temperature = settings.tune_temperature
        self._target_entropy = torch.tensor(policy.target_entropy)
        self.temperature_optimizer = GuardedAdam(
            [policy.log_temperature], settings.temperature_lr, settings
        )

    def learn(self, material: Material) -> Lesson:
        self.policy.measured_scale = material.measured_scale
        return super().learn(material)

    def scale_values(self, factor: float) -> None:
        super().scale_values(factor)
        self.policy.scale_temperature(factor)

    def update(self, sight: Sight, lesson: Lesson) -> None:
        q_t, log_pi_t, lesson.actions = self.policy.trial(sight.features, self.critic, sight.view)
        loss = losses.policy_loss(q_t=q_t, log_pi_t=log_pi_t, temperature=self.policy.temperature)
        self.tune_temperature(log_pi_t, self.descend(loss, lesson), lesson)

    def tune_temperature(self, log_pi_t: Tensor, is_wanted: Tensor, lesson: Lesson) -> None:
        lesson.metrics |= {"entropy": -log_pi_t.detach(), "temperature": self.policy.temperature}
        if not self._tunes_temperature:
            return
        target = self.policy.target_entropy
        gradient = losses.temperature_gradient(log_pi_t=log_pi_t, target_entropy=target)
        lesson.metrics["temperature_loss"] = self.policy.log_temperature.detach() * gradient
        lesson.metrics["target_entropy"] = self._target_entropy
        self.temperature_optimizer.step([gradient], is_wanted)
        self.policy.bound_temperature()
