"""DQN in the class of Beyond The Rainbow (Clark and others, arXiv 2411.03820).

A dueling network (arXiv 1511.06581) learns quantiles (arXiv 1710.10044) of Munchausen targets
(arXiv 2007.14430). The broker supplies n-step returns and priorities. A person's corrections are
also imitated, by DQfD's margin (arXiv 1704.03732).
"""

import copy

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.batches import Batch
from rollcast.learners.optimizer import Optimizer, cosine
from rollcast.learners.td_stats import TdStats
from rollcast.shared.config.algo_settings import DqnSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.distributions.quantiles import TEMPERATURE, QuantileValues
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped
from rollcast.shared.networks.weights import PolyakAverage

_MUNCHAUSEN_SCALE = 0.9
_MARGIN = 0.8


@shaped(r_t="batch", log_pi_t="batch")
def munchausen_reward(*, r_t: Tensor, log_pi_t: Tensor, tau: float) -> Tensor:
    """r + 0.9·clip(τ·log π(a|s), −1, 0), which widens the gaps between choices."""
    return r_t + _MUNCHAUSEN_SCALE * (tau * log_pi_t).clamp(-1, 0)


@shaped(r_t="batch", discount_t="batch", z_tp1="batch choice quantile", log_pi_tp1="batch choice")
def quantile_target(
    *, r_t: Tensor, discount_t: Tensor, z_tp1: Tensor, log_pi_tp1: Tensor, tau: float
) -> Tensor:
    """r + discount·Σ π(a′|s′)·(Z̄(s′, a′) − τ·log π(a′|s′)), for each quantile."""
    log_pi = log_pi_tp1.unsqueeze(2)
    z = (log_pi.exp() * (z_tp1 - tau * log_pi)).sum(dim=1)
    return r_t.unsqueeze(1) + discount_t.unsqueeze(1) * z


@shaped(z_t="batch quantile", target_t="batch sample", importance="batch")
def quantile_loss(*, z_t: Tensor, target_t: Tensor, importance: Tensor | None = None) -> Tensor:
    """The quantile Huber loss with κ = 1, averaged over every quantile and target."""
    z, target = torch.broadcast_tensors(z_t.unsqueeze(2), target_t.detach().unsqueeze(1))
    count = z_t.shape[1]
    level = ((torch.arange(count, device=z.device) + 0.5) / count).unsqueeze(1)
    weight = (level - (z.detach() - target).sign_().clamp_(min=0)).abs_()
    losses: Tensor = (weight * huber_loss(z, target, reduction="none")).mean(dim=(1, 2))
    return (losses if importance is None else importance * losses).mean()


@shaped(q_t="batch choice", a_t="batch 1", legal="batch choice")
def margin_loss(*, q_t: Tensor, a_t: Tensor, legal: Tensor) -> Tensor:
    """max [Q(s, a) + 0.8·(a ≠ a*)] − Q(s, a*), over legal a. It is 0 once a* leads by 0.8."""
    margins = torch.full_like(q_t, _MARGIN).scatter_(1, a_t, 0)
    best = torch.where(legal, q_t + margins, -torch.inf).amax(dim=1, keepdim=True)
    return torch.where(legal.gather(1, a_t), best - q_t.gather(1, a_t), 0).mean()


class Dqn(Algorithm[DqnSettings]):
    Settings = DqnSettings
    data = "replay"
    heads = {"Discrete": "quantiles"}
    parts = {"critic": Part()}

    def __init__(self, settings: DqnSettings, architecture: Architecture) -> None:
        super().__init__(settings)
        self.policy = PolicyNetwork(architecture)
        self.target = copy.deepcopy(self.policy)
        self.target_average = PolyakAverage(self.target, self.policy)
        self.optimizer = Optimizer(self.policy, lr=settings.critic_lr, settings=settings)

    @property
    def critic(self) -> PolicyNetwork:
        """What a shield consults."""
        return self.policy

    def update_critic(self, batch: Batch) -> TdStats:
        settings = self.settings
        values_t, z_t, target_t = self._quantiles(batch)
        loss = quantile_loss(z_t=z_t, target_t=target_t, importance=batch.importance)
        if batch.prior:  # in a run that started from another policy
            loss = loss + TEMPERATURE * batch.prior.imitation(values_t.soft, batch.o_t)
        if (last := batch.corrections) and not batch.is_shielded:
            q_t, a_t, legal = (each[-last:] for each in (values_t.q, batch.a_t, values_t.is_legal))
            loss = loss + last / len(z_t) * margin_loss(q_t=q_t, a_t=a_t, legal=legal)
        self.optimizer.minimize(loss, cosine(batch.progress, settings.final_lr_scale))

        epsilon = settings.epsilon_at(batch.env_steps)
        self.policy.head.get_buffer("epsilon").fill_(epsilon)
        self.record(action=values_t.mode(), epsilon=epsilon)
        return TdStats(z_t.detach().mean(dim=1), target_t.mean(dim=1))

    def update_targets(self) -> None:
        self.target_average.update(self.settings.tau)

    def td_stats(self, batch: Batch) -> TdStats:
        _, z_t, target_t = self._quantiles(batch)
        return TdStats(z_t.mean(dim=1), target_t.mean(dim=1))

    def _quantiles(self, batch: Batch) -> tuple[QuantileValues, Tensor, Tensor]:
        """The values at s, the quantiles of the action that was taken, and their targets."""
        values_t, _ = self.policy(batch.o_t)
        z_t = values_t.z.take_along_dim(batch.a_t.unsqueeze(2), dim=1).squeeze(1)
        # A shield compares Q with `calf.q_max`, so under one the log-policy stays out of Q.
        tau = 0.0 if batch.is_shielded else TEMPERATURE
        # The paper takes π(a|s) from the target network, at the cost of a third pass.
        log_pi_t = values_t.soft.log_prob(batch.a_t).detach()
        with torch.no_grad():
            values_tp1, _ = self.target(batch.o_tp1)
            target_t = quantile_target(
                r_t=munchausen_reward(r_t=batch.r_t, log_pi_t=log_pi_t, tau=tau),
                discount_t=batch.discount_t,
                z_tp1=values_tp1.z,
                log_pi_tp1=values_tp1.soft.logits.squeeze(1).log_softmax(dim=1),
                tau=tau,
            )
        return values_t, z_t, target_t
