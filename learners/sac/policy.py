"""SAC's policy half: trains the policy and the temperature against a copy of the critics."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from rollcast.learners.half import Batch, Half, Lesson, action_metrics
from rollcast.learners.optimizer import GuardedAdam
from rollcast.learners.sac import losses
from rollcast.learners.sac.networks import SoftPolicy, TwinCritic
from rollcast.shared.artefact import Blueprint
from rollcast.shared.bundle import Moments
from rollcast.shared.config.algorithms import SacSettings
from rollcast.shared.networks.layers import load_weights, soft_update, weights_of
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.records import Tensors


class PolicyHalf(Half):
    def __init__(
        self, settings: SacSettings, critic: TwinCritic, policy: SoftPolicy, blueprint: Blueprint
    ) -> None:
        super().__init__()
        self._settings = settings
        wanted = settings.target_entropy
        self._target_entropy = -blueprint.spec.action.size if wanted == "auto" else wanted
        self.policy = policy
        self.critic = critic.requires_grad_(False)
        self.published = PolicyNetwork(blueprint).requires_grad_(False)
        self.published.head.load_state_dict(policy.head.state_dict())
        self.optimizer = GuardedAdam(policy.head.parameters(), settings.policy_lr, settings)
        self.temperature_optimizer = GuardedAdam(
            [policy.log_temperature], settings.temperature_lr, settings
        )

    def learn(self, batches: Sequence[Batch], moments: Mapping[str, Moments]) -> Lesson:
        self.critic.encoder.adopt(moments)
        lesson = Lesson()
        a_t = None
        for batch in batches:
            if batch.index % self._settings.policy_interval == 0:
                a_t = self._update(batch, lesson)
        if a_t is not None:
            lesson.metrics |= action_metrics(a_t)
        if any(lesson.applied):
            self.published.encoder.load_state_dict(self.critic.encoder.state_dict())
            soft_update(self.published.head, self.policy.head, self._settings.publish_tau)
        return lesson

    def _update(self, batch: Batch, lesson: Lesson) -> Tensor:
        """Returns the actions that it tried."""
        with torch.no_grad():
            features = self.critic.encoder(batch.o_t)
        a_t, log_pi_t = self.policy.head.sample(features)
        temperature = self.policy.temperature
        loss = losses.policy_loss(
            q_t=self.critic(features, a_t), log_pi_t=log_pi_t, temperature=temperature
        )
        applied = self.optimizer.descend(loss)
        lesson.applied.append(applied)
        lesson.metrics = {
            "policy_loss": loss.detach(),
            "policy_gradient_norm": self.optimizer.gradient_norm,
            "entropy": -log_pi_t.detach(),
            "temperature": temperature,
        }
        if applied and self._settings.tune_temperature:
            self._tune_temperature(log_pi_t, lesson)
        return a_t.detach()

    def _tune_temperature(self, log_pi_t: Tensor, lesson: Lesson) -> None:
        loss = losses.temperature_loss(
            log_temperature=self.policy.log_temperature,
            log_pi_t=log_pi_t,
            target_entropy=self._target_entropy,
        )
        self.temperature_optimizer.descend(loss)
        lesson.metrics["temperature_loss"] = loss.detach()
        lesson.metrics["target_entropy"] = torch.tensor(self._target_entropy)

    def share(self) -> Tensors:
        return weights_of(self.policy)

    def receive(self, weights: Tensors) -> None:
        load_weights(self.critic, weights)

    def publish(self) -> Tensors:
        return weights_of(self.published)
