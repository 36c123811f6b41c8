"""The interface that actors act through, a random policy, and exploration noise."""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from rollcast.emulators.pool import NumericInfo
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.masks import Masks
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import Array

_OU_THETA = 0.15  # the pull towards zero, per step


@dataclass(frozen=True)
class Decision:
    actions: Array  # in the environment's own units
    # For observers; by slot, or one for all.
    extras: dict[str, Array | float] = field(default_factory=dict)


class Policy(Protocol):
    def act(self, slots: Array, observations: Array) -> Decision:
        """Choose for a batch of slots, given their structured observations. Change neither."""

    def reset(self, slots: Array) -> None:
        """Forget whatever was kept for these slots, whose episodes are starting."""

    def overrule(self, slots: Array, actions: Array) -> None:
        """These actions are taken in place of those that it has just chosen."""
        return

    def conclude(self, slot: int) -> NumericInfo:
        """Called however the slot's episode has ended. Returns numbers to add to its info."""
        return {}


class UniformPolicy(Policy):
    """Random actions over the whole range, and among the legal choices."""

    def __init__(self, spec: PolicySpec, random: np.random.Generator) -> None:
        self._codec, self._masks = ActionCodec(spec.action), Masks(spec)
        self._random = random

    def act(self, slots: Array, observations: Array) -> Decision:
        actions, log_pi = self._codec.uniform(self._random, len(slots))
        actions = self._masks.redrawn(observations, actions, self._random)
        extras = {"log_pi": log_pi - self._masks.log_share(observations), "version": 0}
        return Decision(actions, extras)

    def reset(self, slots: Array) -> None:
        pass


class NoisyPolicy(Policy):
    """Adds noise to another policy: Gaussian, or Ornstein-Uhlenbeck if `correlated`.

    Either way its standard deviation is `scale` times half the action range.
    """

    def __init__(
        self,
        policy: Policy,
        codec: ActionCodec,
        random: np.random.Generator,
        *,
        size: int,
        scale: float,
        correlated: bool,
    ) -> None:
        self._policy = policy
        self._codec = codec
        self._random = random
        self._scale = scale
        self._memory = 1 - _OU_THETA if correlated else 0.0
        self._noise = self._draw(size)

    def act(self, slots: Array, observations: Array) -> Decision:
        decision = self._policy.act(slots, observations)
        fresh = math.sqrt(1 - self._memory**2) * self._draw(len(slots))
        self._noise[slots] = self._memory * self._noise[slots] + fresh
        unit = self._codec.to_network(decision.actions) + self._noise[slots]
        self.overrule(slots, actions := self._codec.from_network(unit))
        return replace(decision, actions=actions)

    def overrule(self, slots: Array, actions: Array) -> None:
        self._policy.overrule(slots, actions)

    def reset(self, slots: Array) -> None:
        self._policy.reset(slots)
        self._noise[slots] = self._draw(len(slots))

    def _draw(self, count: int) -> Array:
        return self._random.normal(0, self._scale, (count, self._codec.size))
