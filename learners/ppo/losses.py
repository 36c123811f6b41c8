"""PPO's returns and losses as pure functions, for steps that an older policy may have taken.

μ is the policy that acted, and π₀ the learner's before this rollout. Where they are the same,
ρ is 1, and these are GAE (arXiv 1506.02438) and the clipped objective as published.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Returns(NamedTuple):
    target_t: Tensor  # for the value function
    advantage_t: Tensor


def truncated_importance(*, log_pi_t: Tensor, log_mu_t: Tensor) -> Tensor:
    """ρ = min(1, π₀/μ)."""
    return (log_pi_t - log_mu_t).clamp(max=0).exp()


def vtrace(
    *,
    v_t: Tensor,
    v_tp1: Tensor,
    r_t: Tensor,
    discount_t: Tensor,
    rho_t: Tensor,
    successor: Sequence[int],
    gae_lambda: float,
) -> Returns:
    """V-trace(λ) (Espeholt and others, arXiv 1802.01561), over episodes that are interleaved.

    A_t = δ_t + discount·λ·ρ_{t+1}·A_{t+1}, and the target is V + ρ·A. `successor` has the index
    of each step's next one, which is later, or -1.
    """
    advantages = (r_t + discount_t * v_tp1 - v_t).tolist()  # δ, to begin with
    decays, rhos = (gae_lambda * discount_t).tolist(), rho_t.tolist()
    for t in reversed(range(len(advantages))):
        if (tp1 := successor[t]) >= 0:
            advantages[t] += decays[t] * rhos[tp1] * advantages[tp1]
    advantage_t = v_t.new_tensor(advantages)
    return Returns(v_t + rho_t * advantage_t, advantage_t)


def policy_loss(*, ratio_t: Tensor, advantage_t: Tensor, rho_t: Tensor, clip: float) -> Tensor:
    """−ρ·min(r·A, clip(r)·A), where r = π/π₀ (decoupled as in Hilton and others, 2110.00641)."""
    clipped = ratio_t.clamp(1 - clip, 1 + clip)
    return -(rho_t * torch.minimum(ratio_t * advantage_t, clipped * advantage_t)).mean()


def value_loss(*, v_t: Tensor, target_t: Tensor) -> Tensor:
    return 0.5 * (v_t - target_t).square().mean()
