"""Behaviour cloning: fits a policy, with any algorithm's head, to demonstrated actions."""

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.batches import Batch
from rollcast.learners.optimizer import Optimizer
from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.distributions.hybrid import factors
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped

_LEARNING_RATE = 2e-3  # falling to 0
_ENTROPY_BONUS = 0.05  # so that a cloned choice still explores a little when it is trained on


@shaped(log_pi_t="batch", entropy_t="batch")
def choice_loss(*, log_pi_t: Tensor, entropy_t: Tensor) -> Tensor:
    return -(log_pi_t + _ENTROPY_BONUS * entropy_t).mean()


@shaped(mode_t="batch action", a_t="batch action")
def box_loss(*, mode_t: Tensor, a_t: Tensor) -> Tensor:
    """Unlike a squared error, this does not average a teacher's left and right into neither."""
    return smooth_l1_loss(mode_t, a_t, beta=0.1)


class BehaviourCloning(Algorithm[CommonSettings]):
    """`rollcast pretrain` runs it, with the settings of the algorithm that will go on from it."""

    Settings = CommonSettings
    data = "replay"
    parts = {"policy": Part()}

    def __init__(self, settings: CommonSettings, architecture: Architecture) -> None:
        super().__init__(settings)
        self.policy = PolicyNetwork(architecture)
        self.policy_optimizer = Optimizer(self.policy, lr=_LEARNING_RATE, settings=settings)

    def update_policy(self, batch: Batch) -> None:
        pi, _ = self.policy(batch.o_t)
        self.policy_optimizer.minimize(self.loss(pi, batch.a_t), lr_scale=1 - batch.progress)

    def loss(self, pi: Distribution, a_t: Tensor) -> Tensor:
        losses = [
            box_loss(mode_t=factor.mode(), a_t=shown)
            if shown.is_floating_point()
            else choice_loss(log_pi_t=factor.log_prob(shown), entropy_t=factor.entropy())
            for factor, shown in factors(pi, a_t)
        ]
        return torch.stack(losses).sum()
