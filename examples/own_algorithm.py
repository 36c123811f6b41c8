"""Advantage-weighted regression (Peng, Kumar, Zhang and Levine, arXiv 1910.00177).

The policy imitates its own actions, each weighted by exp(advantage / β). The paper keeps a buffer
of recent rollouts, and this learns from the newest one.

    rollcast train --env CartPole-v1 --algo own_algorithm.py:Awr --set algo.beta=0.5
"""

from collections.abc import Iterator

from torch import Tensor

from rollcast.algorithm import (
    Algorithm,
    Architecture,
    Field,
    Minibatch,
    OnPolicySettings,
    Optimizer,
    Part,
    PolicyNetwork,
    Rollout,
    ValueCritic,
    compute_advantages,
)


class AwrSettings(OnPolicySettings):
    """Each field is a key of `[algo]`, beside those that it inherits."""

    defaults = {
        "algo.hidden": [64, 64],
        "algo.batch_size": 128,
        "algo.rollout_steps": 512,
        "algo.policy_lr": 1e-3,
    }

    beta: float = Field(default=1.0, gt=0)
    """The temperature of the weights. The lower, the more the best actions count."""
    max_weight: float = Field(default=20.0, ge=1)
    """No action counts for more than this."""
    epochs: int = Field(default=8, ge=1)
    """Passes over each rollout."""
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    """λ of the returns."""


def policy_loss(*, log_pi_t: Tensor, weight_t: Tensor) -> Tensor:
    """Maximum likelihood, with a weight for each action."""
    return -(weight_t * log_pi_t).mean()


class Awr(Algorithm[AwrSettings]):
    Settings = AwrSettings
    data = "rollouts"
    heads = {"Discrete": "categorical", "Box": "clipped"}
    parts = {"critic": Part("critic"), "policy": Part("policy")}

    def __init__(self, settings: AwrSettings, architecture: Architecture) -> None:
        super().__init__(settings)
        self.critic = ValueCritic(architecture)
        self.policy = PolicyNetwork(architecture)
        self.critic_optimizer = Optimizer(self.critic, lr=settings.critic_lr, settings=settings)
        self.policy_optimizer = Optimizer(self.policy, lr=settings.policy_lr, settings=settings)

    def batches(self, rollout: Rollout) -> Iterator[Minibatch]:
        settings = self.settings
        advantages = compute_advantages(rollout, self.critic, self.policy, settings.gae_lambda)
        self.critic.rescale(advantages.target_t)
        return advantages.standardised().minibatches(settings.batch_size, settings.epochs)

    def update_critic(self, batch: Minibatch) -> None:
        self.critic_optimizer.minimize(self.critic.loss(self.critic(batch.o_t), batch.target_t))

    def update_policy(self, batch: Minibatch) -> None:
        settings = self.settings
        weight_t = (batch.advantage_t / settings.beta).exp().clamp(max=settings.max_weight)
        pi, _ = self.policy(batch.o_t)
        loss = policy_loss(log_pi_t=pi.log_prob(batch.a_t), weight_t=weight_t)
        self.policy_optimizer.minimize(loss, lr_scale=1 - batch.progress)
        self.record(entropy=pi.entropy(), advantage_weight=weight_t)
