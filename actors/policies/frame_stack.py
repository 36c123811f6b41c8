"""Keeps each slot's latest frames. Replay builds the same stacks from rows."""

import numpy as np

from rollcast.shared.data.spaces import columns
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import Array


class FrameStack:
    """At the start of an episode, the first frame is repeated to fill the stack."""

    def __init__(self, spec: PolicySpec) -> None:
        self._stacks = {name: np.zeros(0, spec.seen[name].field) for name in spec.stacked}
        self._is_begun = np.zeros(0, bool)

    def push(self, slots: Array, observations: Array) -> dict[str, Array]:
        """Structured observations as named arrays, with their frames stacked."""
        seen = columns(observations)
        if self._stacks:
            self._make_room(slots)
            fresh = ~self._is_begun[slots]
            self._is_begun[slots] = True
            for name, stacks in self._stacks.items():
                newest = seen[name][:, None]
                stacks[slots[fresh]] = newest[fresh]
                seen[name] = stacks[slots] = np.concatenate([stacks[slots, 1:], newest], axis=1)
        return seen

    def reset(self, slots: Array) -> None:
        self._is_begun[slots[slots < len(self._is_begun)]] = False

    def _make_room(self, slots: Array) -> None:
        if (lacking := int(slots.max()) + 1 - len(self._is_begun)) > 0:
            self._is_begun = np.append(self._is_begun, np.zeros(lacking, bool))
            for name, stacks in self._stacks.items():
                more = np.zeros((lacking, *stacks.shape[1:]), stacks.dtype)
                self._stacks[name] = np.concatenate([stacks, more])
