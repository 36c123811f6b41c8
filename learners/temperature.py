"""The weight α of an entropy bonus, which is in the units of the rewards that it is added to."""

import math

import torch
from torch import Tensor, nn

from rollcast.learners.batches import Batch
from rollcast.learners.optimizer import Optimizer
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.networks.shapes import shaped

# Between equally good choices entropy stays high at any temperature, which would fall for ever.
_BOUNDS = (1e-4, 1e2)


@shaped(log_alpha="", log_pi_t="batch")
def temperature_loss(
    *, log_alpha: Tensor, log_pi_t: Tensor, target_entropy: Tensor | float
) -> Tensor:
    """log α·(entropy − its target): equation 18 of arXiv 1812.05905, in log α to keep α > 0."""
    return log_alpha * (-target_entropy - log_pi_t.detach().mean())


class Temperature(nn.Module):
    def __init__(self, settings: SacSettings, *, auto_entropy: float, is_bounded: bool) -> None:
        super().__init__()
        given = settings.target_entropy
        self.target_entropy = auto_entropy if given == "auto" else given
        self.log_alpha = nn.Parameter(torch.tensor(math.log(settings.temperature or 1)))
        self._fixed = None if settings.tune_temperature else settings.temperature
        self._is_bounded = is_bounded
        # Scaled returns are always of one size, which α suits as it is.
        self._is_converted = not settings.scales_by_returns

    def forward(self, batch: Batch) -> Tensor:
        """α, for that batch's rewards. A fixed one is given in the environment's own units."""
        tuned = self.log_alpha.detach().exp()
        if self._fixed is None:
            return tuned
        return torch.full_like(tuned, self._fixed * batch.measured_scale)

    def in_values(self, batch: Batch) -> Tensor:
        """α in a critic's target. A shield compares Q with `calf.q_max`, so under one it is 0."""
        return self.forward(batch) * (not batch.is_shielded)

    def tune(
        self,
        optimizer: Optimizer,
        log_pi_t: Tensor,
        lr_scale: float = 1.0,
        target_scale: Tensor | float = 1.0,
    ) -> dict[str, Tensor | float]:
        """One step towards the target entropy, unless α is fixed. Returns its metrics."""
        if self._fixed is not None:
            return {}
        target = target_scale * self.target_entropy
        loss = temperature_loss(log_alpha=self.log_alpha, log_pi_t=log_pi_t, target_entropy=target)
        optimizer.minimize(loss, lr_scale)
        return {"temperature_loss": loss, "target_entropy": target}

    @torch.no_grad()
    def scale_values(self, factor: float) -> None:
        if self._is_converted:
            self.log_alpha.add_(math.log(factor))

    def after_step(self) -> None:
        if self._is_bounded:
            self.log_alpha.clamp_(*map(math.log, _BOUNDS))
