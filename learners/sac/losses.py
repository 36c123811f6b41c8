"""SAC's losses as pure functions. Equation numbers are those of arXiv 1812.05905.

`q_*` has the shape [twin, batch], and everything else [batch]. `tp1` is time t + 1. The critics'
loss against the soft target is `off_policy.critic.critic_loss` (equation 5).

`by_hand` has the gradients of that and of `policy_loss`, so a change to either goes there too.
"""

import torch
from torch import Tensor


def soft_target(
    *, r_t: Tensor, discount_t: Tensor, q_tp1: Tensor, log_pi_tp1: Tensor, temperature: Tensor
) -> Tensor:
    """r + discount·(min Q̄(s′, a′) − α·log π(a′|s′)), from equations 3 and 5."""
    return r_t + discount_t * (q_tp1.amin(dim=0) - temperature * log_pi_tp1)


def policy_loss(*, q_t: Tensor, log_pi_t: Tensor, temperature: Tensor) -> Tensor:
    """α·log π(a|s) − min Q(s, a), for reparameterised actions (equation 9)."""
    return (temperature.detach() * log_pi_t - torch.minimum(*q_t)).mean()


def temperature_gradient(*, log_pi_t: Tensor, target_entropy: float) -> Tensor:
    """Of equation 18's loss, taken in log α to keep α positive: entropy, less its target."""
    return -target_entropy - log_pi_t.detach().mean()
