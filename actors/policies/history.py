"""Keeps each slot's latest frames and actions. Replay builds the same stacks from rows."""

import numpy as np

from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.spaces import columns
from rollcast.shared.data.spec import LATEST_ACTIONS, PolicySpec
from rollcast.shared.records import Array


class History:
    """An episode's first frame is repeated to fill its stack. Actions before it are zeros."""

    def __init__(self, spec: PolicySpec) -> None:
        names = spec.stacked + [LATEST_ACTIONS] * bool(spec.action_history)
        self._stacks = {name: np.zeros(0, spec.seen[name].field) for name in names}
        self._is_begun = np.zeros(0, bool)
        self._codec = ActionCodec(spec.action)

    def push(self, slots: Array, observations: Array) -> dict[str, Array]:
        """Structured observations as the named arrays that a policy sees."""
        seen = columns(observations)
        if self._stacks:
            self._make_room(slots)
            fresh = ~self._is_begun[slots]
            self._is_begun[slots] = True
            for name, stacks in self._stacks.items():
                if name == LATEST_ACTIONS:
                    stacks[slots[fresh]] = 0
                    seen[name] = stacks[slots]
                    stacks[slots] = np.roll(seen[name], -1, axis=1)  # `take` fills the last
                else:
                    newest = seen[name][:, None]
                    stacks[slots[fresh]] = newest[fresh]
                    seen[name] = stacks[slots] = np.concatenate([stacks[slots, 1:], newest], axis=1)
        return seen

    def take(self, slots: Array, actions: Array) -> None:
        """These actions follow the frames that were pushed last. A later call replaces them."""
        if LATEST_ACTIONS in self._stacks:
            self._make_room(slots)
            self._stacks[LATEST_ACTIONS][slots, -1] = self._codec.features(actions)

    def reset(self, slots: Array) -> None:
        self._is_begun[slots[slots < len(self._is_begun)]] = False

    def _make_room(self, slots: Array) -> None:
        if (lacking := int(slots.max()) + 1 - len(self._is_begun)) > 0:
            self._is_begun = np.append(self._is_begun, np.zeros(lacking, bool))
            for name, stacks in self._stacks.items():
                more = np.zeros((lacking, *stacks.shape[1:]), stacks.dtype)
                self._stacks[name] = np.concatenate([stacks, more])
