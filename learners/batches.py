"""A bundle as an algorithm sees it: tensors on the learner's device, with the rewards scaled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from rollcast.learners.augmentation import RandomShift
from rollcast.learners.prior import Prior, prior_weight
from rollcast.shared.config.schema import Config
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.bundle import Bundle, Sequences, Transitions
from rollcast.shared.data.windows import POSITION
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.weights import as_tensor, as_tensors
from rollcast.shared.records import Array


@dataclass(frozen=True)
class Batch:
    """Transitions from replay. `tp1` is time t + 1, or t + `algo.n_step`."""

    o_t: Observation
    a_t: Tensor  # [batch, action size]: numbers in [-1, 1], or indices of choices
    r_t: Tensor  # [batch]
    discount_t: Tensor  # [batch]: `algo.gamma` to the power of the steps, or 0 after a termination
    importance: Tensor | None  # [batch]: weights that undo prioritised sampling
    corrections: int  # how many of its last transitions have an action that a person chose
    index: int  # in the whole run
    env_steps: int  # that the run has collected
    progress: float  # of the run, from 0 to 1
    measured_scale: float  # that rewards have been multiplied by; 1 if the config gives its own
    is_shielded: bool  # actors will compare the critic's values with returns
    prior: Prior | None  # the policy that the run started from, until its pull has faded
    load_o_tp1: Callable[[], Observation]

    @cached_property
    def o_tp1(self) -> Observation:
        """Augmented on first use, since a policy's update seldom reads it."""
        return self.load_o_tp1()


@dataclass(frozen=True)
class RolloutWindows:
    """A bundle's `Windows`, on the learner's device."""

    observations: Tensor
    window: Tensor
    step: Tensor


@dataclass(frozen=True)
class Rollout:
    """The newest steps, of many episodes at once. Each observation is held only once."""

    observations: Observation
    before: Tensor  # for each step, the index of the observation that it acted on
    after: Tensor  # and of the one that followed
    a_t: Tensor
    r_t: Tensor
    discount_t: Tensor
    log_mu_t: Tensor  # under the policy that acted
    successor: Array  # the index of its episode's next step, or -1 if that is not here
    progress: float  # of the run, from 0 to 1
    windows: RolloutWindows | None = None  # with memory

    def observations_at(self, indices: Tensor) -> Observation:
        """With memory, each comes in a window of the steps before it."""
        if not self.windows:
            return {name: own.index_select(0, indices) for name, own in self.observations.items()}
        needed, window = self.windows.window[indices].unique(return_inverse=True)
        held = self.windows.observations[needed]
        position = window * held.shape[1] + self.windows.step[indices]
        return {name: array[held] for name, array in self.observations.items()} | {
            POSITION: position
        }

    def shuffled(self) -> Tensor:
        """Its steps in a random order, in which those that share a window stay together."""
        if not self.windows:
            return torch.randperm(len(self.before), device=self.before.device)
        ranks = torch.randperm(len(self.windows.observations), device=self.before.device)
        return ranks[self.windows.window[self.before]].argsort(stable=True)


class BatchLoader:
    def __init__(self, config: Config, architecture: Architecture, device: torch.device) -> None:
        self._config = config
        self._device = device
        self._actions = ActionCodec(architecture.spec.action)
        self._shift = RandomShift(architecture, config.algo)
        self.initial: PolicyNetwork | None = None  # the policy that the run started from

    def batches(self, bundle: Bundle, reward_scale: float) -> list[Batch]:
        return self._split(bundle.transitions, bundle.importance, bundle, reward_scale)

    def probe(self, bundle: Bundle, reward_scale: float) -> Batch:
        """Steps whose reward is all that followed them, as far as that is known."""
        [batch] = self._split(bundle.probe, None, bundle, reward_scale)
        return batch

    def observations(self, data: Transitions | Sequences) -> Observation:
        """All of them at once, and not augmented."""
        device = self._device
        return _stacked(as_tensors(data.observation, device), as_tensors(data.frames, device))

    def rollout(self, bundle: Bundle, reward_scale: float) -> Rollout | None:
        if (data := bundle.sequences) is None:
            return None
        return Rollout(
            observations=self.observations(data),
            before=self._tensor(data.before),
            after=self._tensor(data.after),
            a_t=self._tensor(self._actions.to_network(data.action)),
            r_t=reward_scale * self._tensor(data.reward),
            discount_t=self._tensor(data.discount),
            log_mu_t=self._tensor(data.log_pi),
            successor=data.successor,
            progress=bundle.progress,
            windows=RolloutWindows(**as_tensors(dict(data.windows), self._device))
            if data.windows
            else None,
        )

    def _split(
        self, data: Transitions | None, weights: Array | None, bundle: Bundle, reward_scale: float
    ) -> list[Batch]:
        if data is None:
            return []
        o_t = as_tensors(data.observation, self._device)
        o_tp1 = as_tensors(data.next_observation, self._device)
        frames = as_tensors(data.frames, self._device)
        a_t = self._tensor(self._actions.to_network(data.action))
        r_t = reward_scale * self._tensor(data.reward)
        discount_t = self._tensor(data.discount)
        importance = None if weights is None else self._tensor(weights)
        weight = prior_weight(bundle.env_steps, self._config.init)
        prior = Prior(self.initial, weight) if self.initial and weight else None
        return [
            Batch(
                o_t=self._augmented(o_t, frames, i),
                a_t=a_t[i],
                r_t=r_t[i],
                discount_t=discount_t[i],
                importance=None if importance is None else importance[i],
                corrections=bundle.corrections,
                index=bundle.first_batch + i,
                env_steps=bundle.env_steps,
                progress=bundle.progress,
                measured_scale=reward_scale if self._config.algo.reward_scale == "auto" else 1.0,
                is_shielded=self._config.calf.is_on,
                prior=prior,
                load_o_tp1=partial(self._augmented, o_tp1, frames, i),
            )
            for i in range(len(r_t))
        ]

    def _augmented(self, observations: Observation, frames: Observation, index: int) -> Observation:
        batch = {name: tensor[index] for name, tensor in observations.items()}
        return self._shift(_stacked(batch, frames))

    def _tensor(self, array: Array) -> Tensor:
        return as_tensor(array, self._device)


def _stacked(observation: Observation, frames: Observation) -> Observation:
    """With frames in place of their indices."""
    stacks = dict(observation)
    for name, own in frames.items():
        stacks[name] = own.index_select(0, stacks[name].flatten()).unflatten(0, stacks[name].shape)
    return stacks
