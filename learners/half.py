"""What half of an algorithm is: a module that learns from batches and does no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from rollcast.shared.bundle import Moments, Transitions
from rollcast.shared.networks.encoders import Observation
from rollcast.shared.networks.layers import as_tensor, as_tensors
from rollcast.shared.records import Array, Tensors
from rollcast.shared.spaces import ActionCodec


@dataclass(frozen=True)
class Batch:
    """Transitions on the learner's device, with actions in [-1, 1]."""

    index: int  # in the whole run
    o_t: Observation
    a_t: Tensor
    r_t: Tensor
    o_tp1: Observation
    discount_t: Tensor
    importance: Tensor | None = None


def batches_of(
    transitions: Transitions | None,
    actions: ActionCodec,
    device: torch.device,
    first_index: int = 0,
    weights: Array | None = None,
) -> list[Batch]:
    if transitions is None:
        return []
    o_t = as_tensors(transitions.observation, device)
    o_tp1 = as_tensors(transitions.next_observation, device)
    a_t = as_tensor(actions.to_unit(transitions.action), device)
    r_t, discount_t = as_tensor(transitions.reward, device), as_tensor(transitions.discount, device)
    importance = None if weights is None else as_tensor(weights, device)
    return [
        Batch(
            index=first_index + i,
            o_t={name: tensor[i] for name, tensor in o_t.items()},
            a_t=a_t[i],
            r_t=r_t[i],
            o_tp1={name: tensor[i] for name, tensor in o_tp1.items()},
            discount_t=discount_t[i],
            importance=None if importance is None else importance[i],
        )
        for i in range(len(r_t))
    ]


def action_metrics(a_t: Tensor) -> dict[str, Tensor]:
    """For a batch of actions in [-1, 1]."""
    return {"action": a_t, "action_mean": a_t.mean(0), "action_std": a_t.std(0, correction=0)}


@dataclass
class Lesson:
    """What happened over a bundle."""

    applied: list[bool] = field(default_factory=list)  # for each update that was attempted
    metrics: dict[str, Tensor] = field(default_factory=dict)  # of the last, for `Meter.observe`
    errors: Tensor | None = None  # [batch, sample], if the batches were prioritised


class Half(nn.Module, ABC):
    """Its `state_dict` is its snapshot, so all that it has learnt is a parameter or a buffer."""

    @abstractmethod
    def learn(self, batches: Sequence[Batch], moments: Mapping[str, Moments]) -> Lesson: ...

    @abstractmethod
    def share(self) -> Tensors:
        """The online weights that the other half needs."""

    @abstractmethod
    def receive(self, weights: Tensors) -> None:
        """Take what the other half has shared."""

    def appraise(self, probe: Batch) -> dict[str, Tensor]:
        """Metrics from steps whose reward is all that followed them, as far as that is known."""
        return {}

    def publish(self) -> Tensors | None:
        """The tensors of an artefact, if this is the half that actors run."""
        return None
