"""Soft actor-critic's update for the choices in an action that also has numbers."""

import torch
from torch import Tensor, nn

from rollcast.learners.batches import Batch
from rollcast.learners.optimizer import Optimizer
from rollcast.learners.temperature import Temperature
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.networks.categorical_critic import CategoricalTwinCritic
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.distributions.hybrid import Hybrid, joined
from rollcast.shared.networks.shapes import shaped

_DRAWS = 8  # of the choices, for each sample
_ENTROPY_SHARE = 0.25  # of the most that the legal choices could have


@shaped(log_pi_t="draw batch", q_t="draw batch")
def choice_loss(*, log_pi_t: Tensor, q_t: Tensor) -> Tensor:
    """−Q's gradient by REINFORCE, with the other draws as the baseline (Kool and others, 2019)."""
    draws = len(q_t)
    advantage_t = (q_t - q_t.mean(dim=0)) * draws / (draws - 1)
    return -(log_pi_t * advantage_t.detach()).mean()


def sampled(pi: Distribution) -> tuple[Tensor, Tensor]:
    """An action, and the log-probability of its numbers, through which Q's gradient flows."""
    if not isinstance(pi, Hybrid):
        return pi.sample_with_log_prob()
    numbers, log_pi = pi.numbers.sample_with_log_prob()
    return joined(numbers, pi.choices.sample()), log_pi


class ChoiceObjective(nn.Module):
    """Choices have their own temperature, or their entropy would be traded for the numbers'.

    Their bonus stays out of Q, where it would pay for staying alive.
    """

    def __init__(self, settings: SacSettings) -> None:
        super().__init__()
        settings = settings.model_copy(update={"target_entropy": "auto"})
        self.temperature = Temperature(settings, auto_entropy=_ENTROPY_SHARE, is_bounded=True)
        self.optimizer = Optimizer(self.temperature, lr=settings.temperature_lr, settings=settings)

    def loss(self, pi: Hybrid, a_t: Tensor, critic: CategoricalTwinCritic, batch: Batch) -> Tensor:
        """Every draw of the choices is valued with the numbers of `a_t`."""
        with torch.no_grad():
            choices = torch.stack([pi.choices.sample() for _ in range(_DRAWS)])
            actions = joined(pi.split(a_t)[0].expand(_DRAWS, -1, -1), choices)
            q_t = critic.values_of_each(batch.o_t, actions).amin(dim=0)
        log_pi_t = torch.stack([pi.choices.log_prob(each) for each in choices])
        bonus: Tensor = self.temperature(batch) * pi.choices.entropy().mean()
        return choice_loss(log_pi_t=log_pi_t, q_t=q_t) - bonus

    def tune(self, pi: Hybrid, lr_scale: float) -> None:
        most = pi.choices.max_entropy.mean()
        self.temperature.tune(self.optimizer, -pi.choices.entropy(), lr_scale, target_scale=most)
        self.optimizer.steps.clear()
