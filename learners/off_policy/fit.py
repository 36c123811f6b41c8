"""How well twin critics fit their targets on a batch."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Fit:
    q_t: Tensor  # [twin, batch]
    target_t: Tensor  # [batch]

    @property
    def errors(self) -> Tensor:
        """The absolute TD error of each transition."""
        return (self.q_t - self.target_t).abs().mean(dim=0)

    def metrics(self) -> dict[str, Tensor]:
        return {
            "twin_loss": 0.5 * (self.q_t - self.target_t).square().mean(dim=1),
            "q_mean": self.q_t,
            "q_min": self.q_t.min(),
            "q_max": self.q_t.max(),
            "q_gap": (self.q_t[0] - self.q_t[1]).abs(),
            "q_target": self.target_t,
            "td_error": self.errors,
        }
