"""The episode loop. Training and evaluation are this one loop with different sinks."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from rollcast.actors.policies import Decision, Policy
from rollcast.emulators.pool import Figures, Kind, Pool, Timesteps
from rollcast.shared.errors import RunFailed
from rollcast.shared.records import Array
from rollcast.shared.rows import Ending, Episode
from rollcast.shared.stopwatch import Stopwatch

# An environment that has blown up may never end its episode by itself.
RESET_AFTER_BAD_STEPS = 100
_FAIL_AFTER_BAD_STEPS = 1_000


class Sink(Protocol):
    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        """These actions have been sent."""

    def observed(self, steps: Timesteps) -> None:
        """This is what came of them, exactly as the environment gave it."""

    def ended(self, slot: int, episode: Episode) -> None: ...


class Rollout:
    """`policies` is read at every step, so that its owner may swap one in mid-episode."""

    def __init__(
        self, pool: Pool, policies: Mapping[str, Policy], sink: Sink, stopwatch: Stopwatch
    ) -> None:
        self._pool = pool
        self._policies = policies
        self._sink = sink
        self._enter = stopwatch.enter
        self._waiting: list[tuple[str, Array, Array]] = []
        self._scores = np.zeros(pool.size)
        self.lengths = np.zeros(pool.size, np.int64)
        self._bad_steps = np.zeros(pool.size, np.int64)

    async def step(self) -> int:
        """Act for the slots that wait, and take in what happens. Returns the steps taken."""
        self._enter("act")
        for policy, slots, observations in self._waiting:
            decision = self._policies[policy].act(slots, observations)
            self._pool.send(slots, decision.actions)
            self._sink.decided(policy, slots, decision)
        self._waiting = []
        self._enter("step_env")
        happened = await self._pool.poll()
        self._enter("record")
        return sum(map(self._take_in, happened))

    def _take_in(self, steps: Timesteps) -> int:
        self._sink.observed(steps)
        first = steps.kinds == Kind.FIRST
        if first.any():
            self._begin(steps.policy, steps.slots[first])

        observations, rewards = self._made_finite(steps)
        self._scores[steps.slots] += rewards
        self.lengths[steps.slots] += ~first

        going_on = steps.kinds < Kind.TERMINATED
        for index in np.flatnonzero(~going_on):
            slot = int(steps.slots[index])
            terminated = steps.kinds[index] == Kind.TERMINATED
            ending: Ending = "terminated" if terminated else "truncated"
            self._end(steps.policy, slot, ending, steps.figures.get(slot, {}))
        if going_on.any():
            self._waiting.append((steps.policy, steps.slots[going_on], observations[going_on]))
        return int(np.count_nonzero(~first))

    def _begin(self, policy: str, slots: Array) -> None:
        for slot in slots[self.lengths[slots] > 0].tolist():
            self._end(policy, slot, "interrupted", {})
        self._policies[policy].reset(slots)

    def _end(self, policy: str, slot: int, ending: Ending, figures: Figures) -> None:
        score, length = float(self._scores[slot]), int(self.lengths[slot])
        self._scores[slot], self.lengths[slot] = 0, 0
        episode = Episode(policy=policy, score=score, length=length, ending=ending, figures=figures)
        self._sink.ended(slot, episode)

    def _made_finite(self, steps: Timesteps) -> tuple[Array, Array]:
        """Zeros in place of what is not finite, so that the episode can go on."""
        faults = steps.faults
        stepped = steps.kinds != Kind.FIRST
        if not faults:
            self._bad_steps[steps.slots[stepped]] = 0
            return steps.observations, steps.rewards

        observations, rewards = steps.observations.copy(), steps.rewards.copy()
        for field, bad in faults.items():
            (rewards if field == "reward" else observations[field])[bad] = 0
        bad = np.any(list(faults.values()), axis=0)
        self._bad_steps[steps.slots[stepped & ~bad]] = 0
        self._bad_steps[steps.slots[bad]] += 1
        streaks = self._bad_steps[steps.slots[bad]]
        if streaks.max() >= _FAIL_AFTER_BAD_STEPS:
            raise RunFailed(
                f"The environment's {' and '.join(faults)} has been NaN or infinite for "
                f"{_FAIL_AFTER_BAD_STEPS} steps in a row."
            )
        if (streaks % RESET_AFTER_BAD_STEPS == 0).any():
            self._pool.reset()
        return observations, rewards
