"""Twin delayed DDPG (Fujimoto and others, arXiv 1802.09477)."""

import copy

import torch
from torch import Tensor, nn

from rollcast.learners.half import Half, Lesson
from rollcast.learners.material import Batch
from rollcast.learners.off_policy.critic import TwinCriticHalf
from rollcast.learners.off_policy.policy import HeadHalf
from rollcast.shared.config.algo_settings import Td3Settings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.head import DeterministicHead
from rollcast.shared.networks.layers import Average
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.twins import Sight, TwinCritic
from rollcast.shared.records import PartName


def smoothed(*, a_tp1: Tensor, noise: Tensor, clip: float) -> Tensor:
    """The target policy's action with bounded noise, so that a narrow peak in Q is of no use."""
    return (a_tp1 + noise.clamp(-clip, clip)).clamp(-1, 1)


def clipped_target(*, r_t: Tensor, discount_t: Tensor, q_tp1: Tensor) -> Tensor:
    """r + discount·min Q̄(s′, a′), for `q_tp1` of shape [twin, batch]."""
    return r_t + discount_t * q_tp1.amin(dim=0)


class Policy(nn.Module):
    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__()
        self.head = DeterministicHead(features, architecture)


class CriticHalf(TwinCriticHalf):
    """It keeps the target policy, since only the critics' target needs one."""

    policy: Policy

    def __init__(self, settings: Td3Settings, critic: TwinCritic, policy: Policy) -> None:
        super().__init__(settings, critic, policy)
        self._settings = settings
        self.target_head = copy.deepcopy(policy.head)
        self._head_average = Average(self.target_head, policy.head)

    def target_of(self, batch: Batch) -> Tensor:
        features, view = self.target.see(batch.o_tp1)
        a_tp1 = self.target_head(features)
        noise = self._settings.target_noise * torch.randn_like(a_tp1)
        a_tp1 = smoothed(a_tp1=a_tp1, noise=noise, clip=self._settings.target_noise_clip)
        q_tp1 = self.target(view, a_tp1)
        return clipped_target(r_t=batch.r_t, discount_t=batch.discount_t, q_tp1=q_tp1)

    def update_targets(self) -> None:
        super().update_targets()
        self._head_average.update(self._settings.tau)

    def start_from(self, policy: PolicyNetwork) -> None:
        super().start_from(policy)
        self.target_head.load_state_dict(policy.head.state_dict())


class PolicyHalf(HeadHalf):
    policy: Policy

    def update(self, sight: Sight, lesson: Lesson) -> None:
        """Ascend the first critic."""
        lesson.actions = a_t = self.policy.head(sight.features)
        self.descend(-self.critic(sight.view, a_t)[0].mean(), lesson)


def build_half(
    name: PartName, settings: Td3Settings, architecture: Architecture, device: torch.device
) -> Half:
    critic = TwinCritic(architecture)
    policy = Policy(critic.encoder.size, architecture)
    if name == "critic":
        return CriticHalf(settings, critic, policy)
    return PolicyHalf(settings, critic, policy, architecture)
