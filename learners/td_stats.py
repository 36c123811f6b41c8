"""How well a critic's values fit their targets on a batch."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class TdStats:
    q_t: Tensor  # [twin, batch], or [batch] for a single Q-function
    target_t: Tensor  # [batch]

    @property
    @torch.no_grad()
    def errors(self) -> Tensor:
        """The absolute TD error of each transition."""
        q_t: Tensor = torch.atleast_2d(self.q_t)
        return (q_t - self.target_t).abs().mean(dim=0)

    @torch.no_grad()
    def metrics(self) -> dict[str, Tensor]:
        q_t = torch.atleast_2d(self.q_t)
        return {
            "twin_loss": 0.5 * (q_t - self.target_t).square().mean(dim=1),
            "q_mean": q_t,
            "q_min": q_t.min(),
            "q_max": q_t.max(),
            "q_gap": q_t.amax(dim=0) - q_t.amin(dim=0),
            "q_target": self.target_t,
            "td_error": self.errors,
        }
