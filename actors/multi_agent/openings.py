"""Random first moves, without which two deterministic players would always play the same game."""

from collections.abc import Mapping

import numpy as np

from rollcast.actors.env_loop import OpponentFn
from rollcast.actors.multi_agent.opponents import with_each_wrapped
from rollcast.actors.policies.base import Decision, Policy, UniformPolicy
from rollcast.emulators.pool import NumericInfo
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.records import Array


class RandomOpening(Policy):
    def __init__(self, policy: Policy, spec: PolicySpec, random: np.random.Generator) -> None:
        self._policy, self._uniform = policy, UniformPolicy(spec, random)
        self._opening: set[int] = set()

    def act(self, slots: Array, observations: Array) -> Decision:
        actions = self._policy.act(slots, observations).actions
        if (first := np.isin(slots, list(self._opening))).any():
            actions[first] = self._uniform.act(slots[first], observations[first]).actions
            self._policy.overrule(slots, actions)
            self._opening -= set(slots.tolist())
        return Decision(actions)

    def overrule(self, slots: Array, actions: Array) -> None:
        self._policy.overrule(slots, actions)

    def reset(self, slots: Array) -> None:
        self._policy.reset(slots)
        self._opening |= set(slots.tolist())

    def conclude(self, slot: int) -> NumericInfo:
        return self._policy.conclude(slot)


def with_random_openings(
    spec: Spec, policies: Mapping[str, Policy], opponent_fn: OpponentFn, random: np.random.Generator
) -> tuple[dict[str, Policy], OpponentFn]:
    return with_each_wrapped(
        policies, opponent_fn, lambda policy, role: RandomOpening(policy, spec.roles[role], random)
    )
