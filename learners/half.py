"""What half of an algorithm is: a module that learns from a bundle's material and does no I/O."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from rollcast.learners.material import Material
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.records import Tensors


@dataclass
class Lesson:
    """What happened over a bundle."""

    applied: list[Tensor] = field(default_factory=list)  # a truth for each update that was tried
    metrics: dict[str, Tensor] = field(default_factory=dict)  # of the last, for `Meter.observe`
    actions: Tensor | None = None  # some that the policy takes
    errors: Tensor | None = None  # [batch, sample], if the batches were prioritised

    def verdicts(self) -> list[bool]:
        """It waits for a GPU, so it is for the end of a bundle."""
        return torch.stack(self.applied).tolist() if self.applied else []


class Half(nn.Module, ABC):
    """Its `state_dict` is its snapshot, so all that it has learnt is a parameter or a buffer."""

    @abstractmethod
    def learn(self, material: Material) -> Lesson: ...

    @abstractmethod
    def scale_values(self, factor: float) -> None:
        """Rewards are multiplied by this from now on, so multiply all that is in their units."""

    @abstractmethod
    def share(self) -> Tensors:
        """The online weights that the other half needs."""

    @abstractmethod
    def receive(self, weights: Tensors) -> None:
        """Take what the other half has shared."""

    @abstractmethod
    def start_from(self, policy: PolicyNetwork) -> None:
        """Take an earlier policy in place of the new one."""

    def publish(self) -> Tensors | None:
        """The tensors of an artefact, if this is the half that actors run."""
        return None

    def publish_critic(self) -> Tensors | None:
        """The Q-functions that judged that policy, if there are any."""
        return None
