"""The weight α of an entropy bonus, which is in the units of the rewards that it is added to."""

import math

import torch
from torch import Tensor, nn

from rollcast.learners.batches import Batch
from rollcast.shared.config.algo_settings import SacSettings

# Between equally good choices entropy stays high at any temperature, which would fall for ever.
_BOUNDS = (1e-4, 1e2)


class Temperature(nn.Module):
    def __init__(self, settings: SacSettings, *, is_bounded: bool) -> None:
        super().__init__()
        self.log_alpha = nn.Parameter(torch.tensor(math.log(settings.temperature or 1)))
        self._fixed = None if settings.tune_temperature else settings.temperature
        self._is_bounded = is_bounded

    def forward(self, batch: Batch) -> Tensor:
        """α, for that batch's rewards. A fixed one is given in the environment's own units."""
        tuned = self.log_alpha.detach().exp()
        if self._fixed is None:
            return tuned
        return torch.full_like(tuned, self._fixed * batch.measured_scale)

    @torch.no_grad()
    def scale_values(self, factor: float) -> None:
        self.log_alpha.add_(math.log(factor))

    def after_step(self) -> None:
        if self._is_bounded:
            self.log_alpha.clamp_(*map(math.log, _BOUNDS))
