"""Returns and advantages, for steps that an older policy may have taken.

μ is the policy that acted, and π₀ the learner's before this rollout. Where they are the same,
ρ is 1, and V-trace is generalised advantage estimation (Schulman and others, arXiv 1506.02438).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from rollcast.learners.batches import Rollout
from rollcast.shared.networks.critics import Critic
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped

_AT_ONCE = 1_024  # observations, so that a rollout of images needs no more memory than this many


@shaped(log_pi_t="step", log_mu_t="step")
def truncated_importance(*, log_pi_t: Tensor, log_mu_t: Tensor) -> Tensor:
    """ρ = min(1, π₀/μ)."""
    return (log_pi_t - log_mu_t).clamp(max=0).exp()


@shaped(v_t="step", v_tp1="step", r_t="step", discount_t="step", rho_t="step")
def vtrace(
    *,
    v_t: Tensor,
    v_tp1: Tensor,
    r_t: Tensor,
    discount_t: Tensor,
    rho_t: Tensor,
    successor: Sequence[int],
    gae_lambda: float,
) -> tuple[Tensor, Tensor]:
    """The targets and advantages of V-trace(λ) (Espeholt and others, arXiv 1802.01561).

    A_t = δ_t + discount·λ·ρ_{t+1}·A_{t+1}, and the target is V + ρ·A. Episodes are interleaved:
    `successor` has the index of each step's next one, which is later, or -1.
    """
    advantages = (r_t + discount_t * v_tp1 - v_t).tolist()  # δ, to begin with
    decays, rhos = (gae_lambda * discount_t).tolist(), rho_t.tolist()
    for t in reversed(range(len(advantages))):
        if (tp1 := successor[t]) >= 0:
            advantages[t] += decays[t] * rhos[tp1] * advantages[tp1]
    advantage_t = v_t.new_tensor(advantages)
    return v_t + rho_t * advantage_t, advantage_t


@dataclass(frozen=True)
class Minibatch:
    """Some steps of a rollout, with what `Advantages` has for each."""

    o_t: Observation
    a_t: Tensor
    log_pi_t: Tensor
    rho_t: Tensor
    target_t: Tensor
    advantage_t: Tensor
    progress: float


@dataclass(frozen=True)
class Advantages:
    """A rollout, as the networks see it before they learn from it. Each tensor is [step]."""

    rollout: Rollout
    v_t: Tensor
    log_pi_t: Tensor  # under π₀
    rho_t: Tensor
    target_t: Tensor  # for the value function
    advantage_t: Tensor

    def standardised(self) -> Self:
        centred = self.advantage_t - self.advantage_t.mean()
        return replace(self, advantage_t=centred / (centred.std(correction=0) + 1e-8))

    def minibatches(self, size: int, epochs: int = 1) -> Iterator[Minibatch]:
        """Each epoch has every step once, so a minibatch may exceed `size`."""
        rollout = self.rollout
        for _ in range(epochs):
            order = rollout.shuffled()
            for steps in order.tensor_split(max(1, len(order) // size)):
                yield Minibatch(
                    o_t=rollout.observations_at(rollout.before[steps]),
                    a_t=rollout.a_t[steps],
                    log_pi_t=self.log_pi_t[steps],
                    rho_t=self.rho_t[steps],
                    target_t=self.target_t[steps],
                    advantage_t=self.advantage_t[steps],
                    progress=rollout.progress,
                )

    def metrics(self) -> dict[str, Tensor]:
        unexplained = (self.target_t - self.v_t).var(correction=0) / self.target_t.var(correction=0)
        return {
            "predicted_return": self.v_t,
            "realised_return": self.target_t,
            "explained_variance": 1 - unexplained,
        }


@torch.no_grad()
def compute_advantages(
    rollout: Rollout, critic: Critic, policy: PolicyNetwork, gae_lambda: float
) -> Advantages:
    everything = torch.arange(int(rollout.after.max()) + 1, device=rollout.after.device)
    values = torch.cat([critic(rollout.observations_at(i)) for i in everything.split(_AT_ONCE)])
    pieces = zip(rollout.before.split(_AT_ONCE), rollout.a_t.split(_AT_ONCE), strict=True)
    log_pi_t = torch.cat([policy(rollout.observations_at(i))[0].log_prob(a) for i, a in pieces])
    rho_t = truncated_importance(log_pi_t=log_pi_t, log_mu_t=rollout.log_mu_t)
    v_t = values[rollout.before]
    target_t, advantage_t = vtrace(
        v_t=v_t,
        v_tp1=values[rollout.after],
        r_t=rollout.r_t,
        discount_t=rollout.discount_t,
        rho_t=rho_t,
        successor=rollout.successor.tolist(),
        gae_lambda=gae_lambda,
    )
    return Advantages(rollout, v_t, log_pi_t, rho_t, target_t, advantage_t)
