"""Soft actor-critic (Haarnoja and others, arXiv 1812.05905, whose equation numbers these are)."""

import copy
import math

import torch
from torch import Tensor

from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.batches import Batch
from rollcast.learners.optimizer import Optimizer
from rollcast.learners.td_stats import TdStats
from rollcast.learners.temperature import Temperature
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.critics import TwinCritic
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.distributions.categorical import Categorical
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped
from rollcast.shared.networks.weights import PolyakAverage

# Of log n. At the 0.98 of arXiv 1910.07207, a policy that prefers any action is below its target.
_DISCRETE_ENTROPY_SHARE = 0.5


@shaped(r_t="batch", discount_t="batch", q_tp1="batch", log_pi_tp1="batch", alpha="")
def soft_target(
    *, r_t: Tensor, discount_t: Tensor, q_tp1: Tensor, log_pi_tp1: Tensor, alpha: Tensor
) -> Tensor:
    """r + discount·(Q̄(s′, a′) − α·log π(a′|s′)), from equations 3 and 5."""
    return r_t + discount_t * (q_tp1 - alpha * log_pi_tp1)


@shaped(q_t="batch", log_pi_t="batch", alpha="")
def policy_loss(*, q_t: Tensor, log_pi_t: Tensor, alpha: Tensor) -> Tensor:
    """α·log π(a|s) − Q(s, a), for reparameterised actions (equation 9)."""
    return (alpha.detach() * log_pi_t - q_t).mean()


class Sac(Algorithm[SacSettings]):
    Settings = SacSettings
    data = "replay"
    heads = {"Box": "gaussian", "Discrete": "categorical"}
    parts = {"critic": Part("critic", private=["target"]), "policy": Part("policy", "temperature")}

    def __init__(self, settings: SacSettings, architecture: Architecture) -> None:
        super().__init__(settings)
        action = architecture.spec.action
        self.is_discrete = bool(action.choices)
        entropy: float = -action.size
        if self.is_discrete:
            self.max_entropy = math.log(action.choices[0])
            entropy = _DISCRETE_ENTROPY_SHARE * self.max_entropy

        self.critic = TwinCritic(architecture)
        self.target = copy.deepcopy(self.critic)
        self.target_average = PolyakAverage(self.target, self.critic)
        self.policy = PolicyNetwork(architecture, shared_encoder=self.critic.encoder)
        self.temperature = Temperature(settings, auto_entropy=entropy, is_bounded=self.is_discrete)
        self.critic_optimizer = Optimizer(self.critic, lr=settings.critic_lr, settings=settings)
        self.policy_optimizer = Optimizer(self.policy, lr=settings.policy_lr, settings=settings)
        self.temperature_optimizer = Optimizer(
            self.temperature, lr=settings.temperature_lr, settings=settings
        )

    def update_critic(self, batch: Batch) -> TdStats:
        """Each twin descends half its squared error from the soft target (equation 5)."""
        td = self.td_stats(batch)
        self.critic_optimizer.minimize(self.critic.loss(td.q_t, td.target_t, batch.importance))
        return td

    def update_policy(self, batch: Batch) -> None:
        alpha = self.temperature(batch)
        pi, _ = self.policy(batch.o_t)
        a_t, log_pi_t, q_t = self.evaluate(pi, batch.o_t, self.critic)
        loss = policy_loss(q_t=q_t, log_pi_t=log_pi_t, alpha=alpha)
        if batch.prior:  # in a run that started from another policy
            loss = loss + batch.prior.loss(pi, batch.o_t, q_t)
        self.policy_optimizer.minimize(loss)
        self.record(action=a_t, entropy=-log_pi_t.detach(), temperature=alpha)
        share = self.legal_share(pi).mean()
        self.record(**self.temperature.tune(self.temperature_optimizer, log_pi_t, 1.0, share))

    def update_targets(self) -> None:
        self.target_average.update(self.settings.tau)

    def td_stats(self, batch: Batch) -> TdStats:
        with torch.no_grad():
            pi, _ = self.policy(batch.o_tp1)
            _, log_pi_tp1, q_tp1 = self.evaluate(pi, batch.o_tp1, self.target)
            if self.is_discrete:
                # The entropy of choices is never negative, so its bonus would pay for staying
                # alive. That widens the gaps in Q, which raises α, which raises the bonus.
                log_pi_tp1 += self.legal_share(pi) * self.temperature.target_entropy
            target_t = soft_target(
                r_t=batch.r_t,
                discount_t=batch.discount_t,
                q_tp1=q_tp1,
                log_pi_tp1=log_pi_tp1,
                alpha=self.temperature.in_values(batch),
            )
        return TdStats(self.critic(batch.o_t, batch.a_t), target_t)

    def legal_share(self, pi: Distribution) -> Tensor:
        """Of the target entropy, in each state: an action mask leaves fewer choices."""
        if isinstance(pi, Categorical) and self.max_entropy:
            return pi.max_entropy / self.max_entropy
        return torch.ones(())

    def evaluate(
        self, pi: Distribution, observation: Observation, critic: TwinCritic
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The policy's action a, log π(a|s), and the lower twin's Q(s, a)."""
        if isinstance(pi, Categorical):
            # Exact expectations, with the twins' mean: their minimum errs by as much as the
            # choices differ (Zhou and others, arXiv 2209.10081).
            q = critic.values_of_choices(observation).mean(dim=0)
            return pi.mode(), -pi.entropy(), (pi.probs.squeeze(1) * q).sum(dim=1)
        action, log_pi = pi.sample_with_log_prob()
        return action, log_pi, critic(observation, action).min(dim=0).values
