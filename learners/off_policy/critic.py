"""The critic half: trains the twin Q-functions and their encoder towards an algorithm's target."""

import copy
from abc import abstractmethod

import torch
from torch import Tensor, nn

from rollcast.learners.half import Half, Lesson
from rollcast.learners.material import Batch, Material
from rollcast.learners.off_policy.fit import Fit
from rollcast.learners.optimizer import GuardedAdam
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.networks.layers import Average, load_weights, weights_of
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.networks.twins import TwinCritic
from rollcast.shared.records import Tensors


def critic_loss(*, q_t: Tensor, target_t: Tensor, importance: Tensor | None = None) -> Tensor:
    """Half the squared TD error, averaged over the batch and summed over the twins."""
    squared = (q_t - target_t.detach()).square()
    if importance is not None:
        squared = importance * squared
    return 0.5 * squared.mean(dim=1).sum()


class TwinCriticHalf(Half):
    """`policy` is this half's copy of the other's weights, with a `head`."""

    def __init__(self, settings: OffPolicySettings, critic: TwinCritic, policy: nn.Module) -> None:
        super().__init__()
        self._pace = settings
        self.critic = critic
        self.target = copy.deepcopy(critic).requires_grad_(False)
        self._target_average = Average(self.target, critic)
        self.policy = policy.requires_grad_(False)
        self.optimizer = GuardedAdam(critic.parameters(), settings.critic_lr, settings)

    @abstractmethod
    def target_of(self, batch: Batch) -> Tensor:
        """What Q(s, a) should be. No gradient is kept."""

    def update_targets(self) -> None:
        self._target_average.update(self._pace.tau)

    def learn(self, material: Material) -> Lesson:
        adopt_scales(self, material.scales)
        lesson = Lesson()
        errors, latest = [], None
        for batch in material.batches:
            fit = None
            if batch.index % self._pace.critic_interval == 0:
                fit = latest = self.update(batch, lesson, trains_encoder=not material.is_holding)
            if batch.importance is not None:  # its priorities are wanted, update or no update
                errors.append((fit or self._fit(batch)).errors)
            if batch.index % self._pace.target_interval == 0:
                self.update_targets()
        if latest:
            lesson.metrics |= latest.metrics()
        if material.probe:
            fit = self._fit(material.probe)
            lesson.metrics |= {"predicted_return": fit.q_t, "realised_return": fit.target_t}
        if errors:
            lesson.errors = torch.stack(errors)
        return lesson

    def update(self, batch: Batch, lesson: Lesson, *, trains_encoder: bool) -> Fit:
        with torch.no_grad():
            target_t = self.target_of(batch)
        with torch.set_grad_enabled(trains_encoder):
            view = self.critic.see(batch.o_t).view
        q_t = self.critic(view, batch.a_t)
        loss = critic_loss(q_t=q_t, target_t=target_t, importance=batch.importance)
        self.descend(loss, lesson)
        return Fit(q_t.detach(), target_t)

    def descend(self, loss: Tensor, lesson: Lesson, gradients: list[Tensor] | None = None) -> None:
        lesson.applied.append(self.optimizer.descend(loss, gradients=gradients))
        lesson.metrics = {
            "critic_loss": loss.detach(),
            "critic_gradient_norm": self.optimizer.gradient_norm,
        }

    @torch.no_grad()
    def _fit(self, batch: Batch) -> Fit:
        return Fit(self.critic(self.critic.see(batch.o_t).view, batch.a_t), self.target_of(batch))

    def scale_values(self, factor: float) -> None:
        self.critic.scale_values(factor)
        self.target.scale_values(factor)

    def share(self) -> Tensors:
        return weights_of(self.critic)

    def receive(self, weights: Tensors) -> None:
        load_weights(self.policy, weights)

    def start_from(self, policy: PolicyNetwork) -> None:
        for critic in (self.critic, self.target):
            critic.encoder.load_state_dict(policy.encoder.state_dict())
        self.policy.get_submodule("head").load_state_dict(policy.head.state_dict())
