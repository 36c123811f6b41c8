"""What the episode loop does about NaN and infinity, so that no policy ever acts on a guess."""

import logging

import numpy as np

from rollcast.emulators.pool import Pool, StepType, Timesteps
from rollcast.shared.data.masks import Masks
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import RunFailed
from rollcast.shared.records import Array
from rollcast.shared.telemetry.logs import Throttle

log = logging.getLogger(__name__)

# An environment that has blown up may never end its episode by itself.
_RESET_AFTER_BAD_STEPS = 100
_FAIL_AFTER_BAD_STEPS = 1_000


class HeldActions:
    """Each slot's last action, to repeat while its observation is unusable.

    Before an episode's first action, it is the valid action nearest to zero. A choice that the
    action mask now rules out is replaced by one that it allows.
    """

    def __init__(self, spec: PolicySpec, size: int) -> None:
        space = spec.action
        self._masks, self._random = Masks(spec), np.random.default_rng(0)
        self._neutral = np.clip(0, space.low, space.high).reshape(space.shape)
        self._actions = np.zeros(size, space.field)
        self._warnings = Throttle(log)

    def reset(self, slots: Array) -> None:
        self._actions[slots] = self._neutral

    def remember(self, slots: Array, actions: Array) -> None:
        self._actions[slots] = actions

    def repeat(self, slots: Array, observations: Array) -> Array:
        self._warnings.warn("An observation was NaN or infinite, so the last action is repeated.")
        return self._masks.redrawn(observations, self._actions[slots], self._random)


class BadStreaks:
    """Counts each slot's unusable steps in a row. Many reset the pool, and more fail the run."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._streaks = np.zeros(pool.size, np.int64)
        self._was_seen = np.ones(pool.size, bool)
        self._has_no_streaks = True  # lets most steps skip the counting

    def count(self, steps: Timesteps) -> None:
        if self._has_no_streaks and not steps.losses:
            return
        bad = np.logical_or.reduce([np.zeros(len(steps.slots), bool), *steps.losses.values()])
        is_usable = ~bad & (steps.step_types != StepType.FIRST.value) & self._was_seen[steps.slots]
        self._was_seen[steps.slots] = steps.is_seen | (steps.step_types > StepType.MIDDLE.value)
        self._streaks[steps.slots[is_usable]] = 0
        self._streaks[steps.slots[bad]] += 1
        self._has_no_streaks = not self._streaks.any()
        if not steps.losses:
            return
        streaks = self._streaks[steps.slots[bad]]
        if streaks.max() >= _FAIL_AFTER_BAD_STEPS:
            raise RunFailed(
                f"The environment's {' and '.join(steps.losses)} has been NaN or infinite "
                f"{_FAIL_AFTER_BAD_STEPS} times, with no usable step in between."
            )
        if (streaks % _RESET_AFTER_BAD_STEPS == 0).any():
            self._pool.reset()
