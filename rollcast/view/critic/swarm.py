"""Observes what the agents of one policy are doing under the shield."""

from collections import deque

import numpy as np

from rollcast.actors.env_loop import Observer
from rollcast.actors.policies.base import Decision
from rollcast.actors.shield.rule import ShieldMode
from rollcast.emulators.pool import Pool, StepType, Timesteps
from rollcast.shared.records import Array

_RECENT_DECISIONS = 200

COLOURS = np.array([(50, 130, 255), (70, 255, 120), (255, 140, 20)], np.uint8)  # by mode


class Swarm(Observer):
    """Each slot's latest step: where it was, where it is, and how the shield decided."""

    def __init__(self, pool: Pool, policy: str) -> None:
        self._policy = policy
        self._followed: int | None = None
        self.spec = pool.spec.policies[policy]
        self.before = np.zeros(pool.size, self.spec.dtype)
        self.after, self._latest = self.before.copy(), self.before.copy()
        self.modes = np.zeros(pool.size, np.int64)
        self.has_moved = np.zeros(pool.size, bool)
        self.is_new = np.zeros(pool.size, bool)  # whether that step was its episode's first
        self._is_fresh = np.ones(pool.size, bool)
        self.counts: deque[Array] = deque(maxlen=_RECENT_DECISIONS)  # of each mode
        self.certificates: deque[tuple[float, float]] = deque(maxlen=_RECENT_DECISIONS)
        """One agent's, and the mean."""

    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        if policy != self._policy:
            return
        self.modes[slots] = modes = np.asarray(decision.extras["mode"])
        self.counts.append(np.bincount(modes, minlength=len(ShieldMode)))
        certificates = np.asarray(decision.extras["certificate"])
        if (held := certificates[np.isfinite(certificates)]).size:
            self._followed = int(slots[0]) if self._followed is None else self._followed
            own = certificates[slots == self._followed]
            self.certificates.append((own[0] if own.size else np.nan, held.mean()))

    def observed(self, steps: Timesteps) -> None:
        if steps.policy != self._policy:
            return
        is_first = steps.step_types == StepType.FIRST.value
        is_usable = np.ones(len(is_first), bool)
        for bad in steps.faults.values():
            is_usable &= ~bad
        moved = steps.slots[is_usable & ~is_first]
        self.before[moved] = self._latest[moved]
        self._latest[steps.slots[is_usable]] = steps.observations[is_usable]
        self.after[moved] = self._latest[moved]
        self.has_moved[moved], self.is_new[moved] = True, self._is_fresh[moved]
        self._is_fresh[steps.slots] = is_first
