"""The policy half: trains a head on the critics' features, and publishes an average of it."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from rollcast.learners.half import Half, Lesson
from rollcast.learners.material import Material
from rollcast.learners.optimizer import GuardedAdam
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.layers import Average, load_weights, weights_of
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.networks.twins import Sight, TwinCritic
from rollcast.shared.records import Tensors


class HeadHalf(Half):
    """`policy` is all that this half trains, with a `head`."""

    def __init__(
        self,
        settings: OffPolicySettings,
        critic: TwinCritic,
        policy: nn.Module,
        architecture: Architecture,
    ) -> None:
        super().__init__()
        self._pace = settings
        self.policy = policy
        self.critic = critic.requires_grad_(False)
        self.published = PolicyNetwork(architecture).requires_grad_(False)
        self.published.encoder.load_state_dict(critic.encoder.state_dict())
        self.published.head.load_state_dict(self._head.state_dict())
        self._publication = Average(self.published.head, self._head)
        self.optimizer = GuardedAdam(self._head.parameters(), settings.policy_lr, settings)

    @abstractmethod
    def update(self, sight: Sight, lesson: Lesson) -> None:
        """One step on a batch, by way of `descend`."""

    def descend(
        self, loss: Tensor, lesson: Lesson, gradients: list[Tensor] | None = None
    ) -> Tensor:
        lesson.applied.append(self.optimizer.descend(loss, gradients=gradients))
        lesson.metrics["policy_loss"] = loss.detach()
        lesson.metrics["policy_gradient_norm"] = self.optimizer.gradient_norm
        return lesson.applied[-1]

    def learn(self, material: Material) -> Lesson:
        adopt_scales(self.critic, material.scales)
        lesson = Lesson()
        for batch in material.batches:
            if batch.index % self._pace.policy_interval == 0 and not material.is_holding:
                with torch.no_grad():
                    sight = self.critic.see(batch.o_t)
                self.update(sight, lesson)
        if any(lesson.verdicts()):
            self.published.encoder.load_state_dict(self.critic.encoder.state_dict())
            self._publication.update(self._pace.publish_tau)
        return lesson

    def scale_values(self, factor: float) -> None:
        self.critic.scale_values(factor)

    def share(self) -> Tensors:
        return weights_of(self.policy)

    def receive(self, weights: Tensors) -> None:
        load_weights(self.critic, weights)

    def start_from(self, policy: PolicyNetwork) -> None:
        self.published.load_state_dict(policy.state_dict())
        self.critic.encoder.load_state_dict(policy.encoder.state_dict())
        self._head.load_state_dict(policy.head.state_dict())

    def publish(self) -> Tensors:
        return weights_of(self.published)

    def publish_critic(self) -> Tensors:
        return weights_of(self.critic)

    @property
    def _head(self) -> nn.Module:
        return self.policy.get_submodule("head")
