"""A bundle as a half sees it: tensors on the learner's device."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from rollcast.learners.augmentation import RandomShift
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.bundle import Bundle, Sequences, Transitions
from rollcast.shared.data.scaling import Scale
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.networks.layers import Observation, as_tensor, as_tensors
from rollcast.shared.records import Array


@dataclass(frozen=True)
class Batch:
    """Transitions from replay. `tp1` is time t + 1."""

    index: int  # in the whole run
    o_t: Observation
    a_t: Tensor
    r_t: Tensor
    o_tp1: Observation
    discount_t: Tensor
    importance: Tensor | None = None
    is_shielded: bool = False  # actors will hold its Q-values against the rewards


@dataclass(frozen=True)
class Rollout:
    """Sequences from the queue. `before` and `after` say which observations are each step's."""

    observations: Observation
    before: Tensor
    after: Tensor
    a_t: Tensor
    r_t: Tensor
    discount_t: Tensor
    log_mu_t: Tensor  # under the policy that acted
    successor: Array

    def observations_at(self, indices: Tensor) -> Observation:
        return {name: array[indices] for name, array in self.observations.items()}

    def minibatches(self, size: int, epochs: int) -> Iterator[Tensor]:
        """Indices of steps. Each epoch has every step once, so a minibatch may exceed `size`."""
        for _ in range(epochs):
            order = torch.randperm(len(self.r_t), device=self.r_t.device)
            yield from order.tensor_split(max(1, len(order) // size))


@dataclass(frozen=True)
class Material:
    batches: list[Batch]
    rollout: Rollout | None
    probe: Batch | None  # steps whose reward is all that followed them, as far as that is known
    scales: Mapping[str, Scale]
    measured_scale: float  # that the rewards have been multiplied by; 1 if the config gives its own
    remaining: float  # the share of the run that is still to come
    is_holding: bool  # the policy that the run started from must stay as it is for now


class Unpacker:
    def __init__(self, config: Config, architecture: Architecture, device: torch.device) -> None:
        self._config = config
        self._device = device
        self._actions = ActionCodec(architecture.spec.action)
        self._shift = RandomShift(architecture, config.algo)
        self.has_initial_policy = False

    def unpack(self, bundle: Bundle, reward_scale: float) -> Material:
        config, has_initial = self._config, self.has_initial_policy
        return Material(
            batches=self._batches(
                bundle.transitions, reward_scale, bundle.first_batch, bundle.importance
            ),
            rollout=self._rollout(bundle.sequences, reward_scale) if bundle.sequences else None,
            probe=next(iter(self._batches(bundle.probe, reward_scale, 0, None)), None),
            scales=bundle.scales,
            measured_scale=reward_scale if config.algo.reward_scale == "auto" else 1.0,
            remaining=1 - bundle.progress,
            is_holding=has_initial and bundle.env_steps < config.init.hold_steps,
        )

    def _batches(
        self, data: Transitions | None, reward_scale: float, first: int, weights: Array | None
    ) -> list[Batch]:
        if data is None:
            return []
        o_t = as_tensors(data.observation, self._device)
        o_tp1 = as_tensors(data.next_observation, self._device)
        a_t = self._tensor(self._actions.to_network(data.action))
        r_t = reward_scale * self._tensor(data.reward)
        discount_t = self._tensor(data.discount)
        importance = None if weights is None else self._tensor(weights)
        return [
            Batch(
                index=first + i,
                o_t=self._shift({name: tensor[i] for name, tensor in o_t.items()}),
                a_t=a_t[i],
                r_t=r_t[i],
                o_tp1=self._shift({name: tensor[i] for name, tensor in o_tp1.items()}),
                discount_t=discount_t[i],
                importance=None if importance is None else importance[i],
                is_shielded=self._config.calf.is_on,
            )
            for i in range(len(r_t))
        ]

    def _rollout(self, data: Sequences, reward_scale: float) -> Rollout:
        return Rollout(
            observations=as_tensors(data.observation, self._device),
            before=self._tensor(data.before),
            after=self._tensor(data.after),
            a_t=self._tensor(self._actions.to_network(data.action)),
            r_t=reward_scale * self._tensor(data.reward),
            discount_t=self._tensor(data.discount),
            log_mu_t=self._tensor(data.log_pi),
            successor=data.successor,
        )

    def _tensor(self, array: Array) -> Tensor:
        return as_tensor(array, self._device)
