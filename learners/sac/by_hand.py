"""SAC's updates for Box actions on a CPU, with the gradients of `losses` worked out by hand.

They give what `halves` gets from autograd, which serves everywhere else, in less time.
"""

import torch
from torch import Tensor

from rollcast.learners.half import Lesson
from rollcast.learners.material import Batch
from rollcast.learners.off_policy.critic import critic_loss
from rollcast.learners.off_policy.fit import Fit
from rollcast.learners.perceptron import Perceptron, layers_of
from rollcast.learners.sac import losses
from rollcast.learners.sac.halves import CriticHalf, PolicyHalf
from rollcast.learners.sac.networks import SoftPolicy
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.gaussian import GaussianHead, squashed_sample
from rollcast.shared.networks.twins import Sight, TwinCritic

_TWINS = (0, 1)


class CriticByHand(CriticHalf):
    """For critics whose encoders have nothing to train."""

    def __init__(self, settings: SacSettings, critic: TwinCritic, policy: SoftPolicy) -> None:
        super().__init__(settings, critic, policy)
        assert isinstance(policy.head, GaussianHead)
        self._parted = policy.head.parted
        self._actor = Perceptron.of(policy.head)
        self._twins = [Perceptron.member(critic.twins, each) for each in _TWINS]
        self._targets = [Perceptron.member(self.target.twins, each) for each in _TWINS]
        self._gradients = [torch.empty_like(each) for each in critic.twins.parameters()]
        self._shares = [layers_of(self._gradients, each) for each in _TWINS]

    @torch.inference_mode()
    def update(self, batch: Batch, lesson: Lesson, *, trains_encoder: bool) -> Fit:
        target_t = self._target_by_hand(batch)
        inputs = torch.cat([self.critic.see(batch.o_t).view, batch.a_t], dim=1)
        weights = 1 / len(inputs) if batch.importance is None else batch.importance / len(inputs)
        values = []
        for twin, gradients in zip(self._twins, self._shares, strict=True):
            made = twin.forward(inputs)
            values.append(q_t := made.outputs.squeeze(1))
            twin.backward(made, (q_t - target_t).mul_(weights).unsqueeze(1), gradients)
            del made
        fit = Fit(torch.stack(values), target_t)
        loss = critic_loss(q_t=fit.q_t, target_t=target_t, importance=batch.importance)
        self.descend(loss, lesson, self._gradients)
        return fit

    def _target_by_hand(self, batch: Batch) -> Tensor:
        features, view = self.target.see(batch.o_tp1)  # its encoders are the same as the critics'
        mean, log_std = self._parted(self._actor.forward(features).outputs)
        a_tp1, log_pi_tp1 = squashed_sample(mean, log_std, torch.randn_like(mean))
        inputs = torch.cat([view, a_tp1], dim=1)
        return losses.soft_target(
            r_t=batch.r_t,
            discount_t=batch.discount_t,
            q_tp1=torch.cat([each.forward(inputs).outputs for each in self._targets], dim=1).T,
            log_pi_tp1=log_pi_tp1,
            temperature=self.bonus_weight(batch),
        )


class PolicyByHand(PolicyHalf):
    def __init__(
        self,
        settings: SacSettings,
        critic: TwinCritic,
        policy: SoftPolicy,
        architecture: Architecture,
    ) -> None:
        super().__init__(settings, critic, policy, architecture)
        assert isinstance(policy.head, GaussianHead)
        self._parted = policy.head.parted
        self._actor = Perceptron.of(policy.head)
        self._twins = [Perceptron.member(critic.twins, each) for each in _TWINS]
        self._gradients = [torch.empty_like(each) for each in policy.head.parameters()]
        self._shares = layers_of(self._gradients)

    @torch.inference_mode()
    def update(self, sight: Sight, lesson: Lesson) -> None:
        made = self._actor.forward(sight.features)
        mean, log_std = self._parted(made.outputs)
        noise, temperature = torch.randn_like(mean), self.policy.temperature
        a_t, log_pi_t = squashed_sample(mean, log_std, noise)
        q_t, slopes = self._judge(sight.view, a_t)

        # With a = tanh u and u = μ + σ·ε: ∂log π/∂u = 2a, ∂a/∂u = 1 − a², and ∂log π/∂log σ = −1.
        at_mean = torch.addcmul(-slopes, a_t, torch.addcmul(2 * temperature, slopes, a_t))
        at_log_std = (at_mean * noise).mul_(log_std.exp()).sub_(temperature)
        at_log_std.mul_(log_std == made.outputs[:, mean.shape[1] :])  # it is 0 beyond the bounds
        delta = torch.cat([at_mean, at_log_std], dim=1).div_(len(a_t))
        self._actor.backward(made, delta, self._shares)

        loss = losses.policy_loss(q_t=q_t, log_pi_t=log_pi_t, temperature=temperature)
        lesson.actions = a_t
        self.tune_temperature(log_pi_t, self.descend(loss, lesson, self._gradients), lesson)

    def _judge(self, view: Tensor, a_t: Tensor) -> tuple[Tensor, Tensor]:
        """The twins' values, and ∂ min Q/∂a, which each gives only where it is the less."""
        inputs = torch.cat([view, a_t], dim=1)
        passes = [twin.forward(inputs) for twin in self._twins]
        q_t = torch.cat([made.outputs for made in passes], dim=1).T
        is_second, slopes = q_t[1] < q_t[0], torch.empty_like(a_t)
        for twin, made, is_own in zip(self._twins, passes, (~is_second, is_second), strict=True):
            rows = is_own.nonzero().squeeze(1)
            slopes.index_copy_(0, rows, twin.slopes(made, rows, last=a_t.shape[1]))
        return q_t, slopes
