"""Returns and advantages, for steps that an older policy may have taken.

μ is the policy that acted, and π₀ the learner's before this rollout. Where they are the same,
ρ is 1, and V-trace is generalised advantage estimation (Schulman and others, arXiv 1506.02438).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from rollcast.learners.batches import Rollout
from rollcast.shared.networks.critics import Critic
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped
from rollcast.shared.networks.weights import as_tensor
from rollcast.shared.records import Array

# Observations that a network sees at once, so that a rollout of images needs little memory.
_AT_ONCE, _SMALL_AT_ONCE = 1_024, 4_096
_SMALL_OBSERVATION = 256  # numbers
_PADDING = 256  # a rollout has any number of observations, and oneDNN needs shapes that repeat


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
    successor: Array,
    gae_lambda: float,
) -> tuple[Tensor, Tensor]:
    """The targets and advantages of V-trace(λ) (Espeholt and others, arXiv 1802.01561).

    A_t = δ_t + discount·λ·ρ_{t+1}·A_{t+1}, and the target is V + ρ·A. Episodes are interleaved:
    `successor` has the index of each step's next one, which is later, or -1.
    """
    ahead = np.array(successor)  # a copy, which torch may index by
    advantage_t = r_t + discount_t * v_tp1 - v_t  # δ, to begin with
    decay_t = gae_lambda * discount_t * rho_t[ahead]
    # After k passes each step has summed 2^k terms, and points that many steps ahead.
    while (ahead >= 0).any():
        later = as_tensor(np.where(ahead >= 0, ahead, len(ahead)), v_t.device)
        advantage_t = advantage_t + decay_t * pad(advantage_t, (0, 1)).index_select(0, later)
        decay_t = decay_t * pad(decay_t, (0, 1)).index_select(0, later)
        ahead = np.where(ahead >= 0, ahead[ahead], -1)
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
                pick = partial(torch.index_select, dim=0, index=steps)
                yield Minibatch(
                    o_t=rollout.observations_at(pick(rollout.before)),
                    a_t=pick(rollout.a_t),
                    log_pi_t=pick(self.log_pi_t),
                    rho_t=pick(self.rho_t),
                    target_t=pick(self.target_t),
                    advantage_t=pick(self.advantage_t),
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
    numbers = sum(each[0].numel() for each in rollout.observations.values())
    at_once = _SMALL_AT_ONCE if numbers <= _SMALL_OBSERVATION and not rollout.windows else _AT_ONCE
    last = int(rollout.after.max())
    padded = (last // _PADDING + 1) * _PADDING
    everything = torch.arange(padded, device=rollout.after.device).clamp_(max=last)
    values = torch.cat([critic(rollout.observations_at(i)) for i in everything.split(at_once)])
    pieces = zip(rollout.before.split(at_once), rollout.a_t.split(at_once), strict=True)
    log_pi_t = torch.cat([policy(rollout.observations_at(i))[0].log_prob(a) for i, a in pieces])
    rho_t = truncated_importance(log_pi_t=log_pi_t, log_mu_t=rollout.log_mu_t)
    v_t = values[rollout.before]
    target_t, advantage_t = vtrace(
        v_t=v_t,
        v_tp1=values[rollout.after],
        r_t=rollout.r_t,
        discount_t=rollout.discount_t,
        rho_t=rho_t,
        successor=rollout.successor,
        gae_lambda=gae_lambda,
    )
    return Advantages(rollout, v_t, log_pi_t, rho_t, target_t, advantage_t)
