"""Keeps one critic for a whole episode, since a certificate is valid only under that critic."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from rollcast.shared.records import Array

# From named observations and the environment's own actions to Q, in its reward units.
Critic = Callable[[Mapping[str, Array], Array], Array]


class Critics:
    """At most two critics are in use, since each costs a forward pass at every step.

    New episodes start using `offered` once no episode is left on the older of the two.
    """

    def __init__(self) -> None:
        self.offered: Critic | None = None
        self._newest: Critic | None = None
        self._by_slot: dict[int, Critic] = {}

    def begin(self, slots: Array) -> None:
        for slot in slots.tolist():
            self.release(slot)
        if self.offered and all(each is self._newest for each in self._by_slot.values()):
            self._newest, self.offered = self.offered, None
        if self._newest:
            self._by_slot.update(dict.fromkeys(slots.tolist(), self._newest))

    def release(self, slot: int) -> None:
        self._by_slot.pop(slot, None)

    def among(self, slots: Array) -> Iterator[tuple[Critic, Array]]:
        """Each critic, with the positions in `slots` that it judges. Some may have none."""
        own = [self._by_slot.get(slot) for slot in slots.tolist()]
        for critic in dict.fromkeys(filter(None, own)):
            yield critic, np.flatnonzero([each is critic for each in own])
