"""What an algorithm is: networks, and their updates on a batch. It never knows where it runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn

from rollcast.learners.batches import Batch, Rollout
from rollcast.learners.td_stats import TdStats
from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.config.algorithms import Data
from rollcast.shared.networks.heads import Head
from rollcast.shared.networks.policy import PolicyNetwork

S = TypeVar("S", bound=CommonSettings)


class Part:
    """Names the algorithm's attributes that one learner trains.

    When the parts run in separate processes, each has a copy of the other's `shared` attributes.
    Those that the other never reads, such as a target network, can be `private` to save traffic.
    An optimiser belongs to the part whose weights it trains. A single part owns everything.
    """

    def __init__(self, *shared: str, private: Sequence[str] = ()) -> None:
        self.shared, self.private = shared, tuple(private)


class Algorithm(nn.Module, Generic[S]):
    """A subclass is made from its settings and an `Architecture`, and builds its networks.

    Its `state_dict` is its checkpoint, so all that it learns must be a parameter or a buffer.
    For each batch, `update_critic`, `update_policy` and `update_targets` are called in that order.
    A single part called NAME has `update_NAME` in place of the first two.
    """

    Settings: ClassVar[type[CommonSettings]]  # its `[algo]` section
    data: ClassVar[Data]  # "replay" or "rollouts"
    # For each kind of action space that it can choose in: a built-in head's name, or a class.
    heads: ClassVar[Mapping[str, str | type[Head]]]
    parts: ClassVar[Mapping[str, Part]]  # "critic" and "policy", or a single one of any name

    policy: PolicyNetwork  # what actors run

    def __init__(self, settings: S) -> None:
        super().__init__()
        self.settings = settings
        self.metrics: dict[str, Tensor] = {}

    def batches(self, rollout: Rollout) -> Iterable[Any]:
        """What to update on, from a rollout that nothing has been trained on yet."""
        return [rollout]

    def update_critic(self, batch: Any) -> TdStats | None:
        """Prioritised replay needs the TD errors back."""
        raise NotImplementedError

    def update_policy(self, batch: Any) -> TdStats | None:
        raise NotImplementedError

    def update_targets(self) -> None:
        """Move any target networks. They belong to the first part."""

    def td_stats(self, batch: Batch) -> TdStats | None:
        """The critic's values and their targets, without an update, if it has such things."""
        return None

    def record(self, **metrics: Tensor | float) -> None:
        """Report the mean of each, as it was in the last update of a bundle. Any name will do."""
        self.metrics |= {name: torch.as_tensor(value) for name, value in metrics.items()}
