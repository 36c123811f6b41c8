"""SAC's critic half: trains the twin Q-functions against a copy of the policy."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from rollcast.learners.fit import Fit
from rollcast.learners.half import Batch, Half, Lesson
from rollcast.learners.optimizer import GuardedAdam
from rollcast.learners.sac import losses
from rollcast.learners.sac.networks import SoftPolicy, TwinCritic
from rollcast.shared.bundle import Moments
from rollcast.shared.config.algorithms import SacSettings
from rollcast.shared.networks.layers import load_weights, soft_update, weights_of
from rollcast.shared.records import Tensors


class CriticHalf(Half):
    def __init__(self, settings: SacSettings, critic: TwinCritic, policy: SoftPolicy) -> None:
        super().__init__()
        self._settings = settings
        self.critic = critic
        self.target = copy.deepcopy(critic).requires_grad_(False)
        self.policy = policy.requires_grad_(False)
        self.optimizer = GuardedAdam(critic.parameters(), settings.critic_lr, settings)

    def learn(self, batches: Sequence[Batch], moments: Mapping[str, Moments]) -> Lesson:
        self.critic.encoder.adopt(moments)
        self.target.encoder.adopt(moments)
        lesson = Lesson()
        errors, latest = [], None
        for batch in batches:
            if batch.index % self._settings.critic_interval == 0:
                latest = self._update(batch, lesson)
                errors.append(latest.errors)
            elif batch.importance is not None:  # its priorities are wanted all the same
                with torch.no_grad():
                    errors.append(Fit(self._q(batch), self._target(batch)).errors)
            if batch.index % self._settings.target_interval == 0:
                soft_update(self.target, self.critic, self._settings.tau)
        if latest:
            lesson.metrics |= latest.metrics()
        if batches and batches[0].importance is not None:
            lesson.errors = torch.stack(errors)
        return lesson

    @torch.no_grad()
    def appraise(self, probe: Batch) -> dict[str, Tensor]:
        return {"predicted_return": self._q(probe), "realised_return": self._target(probe)}

    def _update(self, batch: Batch, lesson: Lesson) -> Fit:
        target_t, q_t = self._target(batch), self._q(batch)
        loss = losses.critic_loss(q_t=q_t, target_t=target_t, importance=batch.importance)
        lesson.applied.append(self.optimizer.descend(loss))
        lesson.metrics = {
            "critic_loss": loss.detach(),
            "critic_gradient_norm": self.optimizer.gradient_norm,
        }
        return Fit(q_t.detach(), target_t)

    def _q(self, batch: Batch) -> Tensor:
        q_t: Tensor = self.critic(self.critic.encoder(batch.o_t), batch.a_t)
        return q_t

    @torch.no_grad()
    def _target(self, batch: Batch) -> Tensor:
        a_tp1, log_pi_tp1 = self.policy.head.sample(self.critic.encoder(batch.o_tp1))
        return losses.soft_target(
            r_t=self._settings.reward_scale * batch.r_t,
            discount_t=batch.discount_t,
            q_tp1=self.target(self.target.encoder(batch.o_tp1), a_tp1),
            log_pi_tp1=log_pi_tp1,
            temperature=self.policy.temperature,
        )

    def share(self) -> Tensors:
        return weights_of(self.critic)

    def receive(self, weights: Tensors) -> None:
        load_weights(self.policy, weights)
