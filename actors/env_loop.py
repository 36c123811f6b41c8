"""The episode loop. Training and evaluation are this one loop with different sinks."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Protocol

import numpy as np

from rollcast.actors.bad_steps import BadStreaks, HeldActions
from rollcast.actors.multi_agent.match import Match
from rollcast.actors.policies.base import Decision, Policy
from rollcast.actors.shield.goal import GoalFunction
from rollcast.emulators.pool import Begun, Figures, Over, Pool, StepType, Timesteps
from rollcast.shared.data.rows import MAX_FIGURES, SUCCESS, Ending, Episode
from rollcast.shared.records import Array
from rollcast.shared.telemetry.logs import Throttle
from rollcast.shared.telemetry.stopwatch import Stopwatch

log = logging.getLogger(__name__)

Cast = Callable[[int], Mapping[str, Policy]]  # from a new game's stage to its stand-ins


class Observer(Protocol):
    """It hears of an agent's steps and episodes only if the side's own policy plays it.

    A sink that inherits these need have only those that it wants.
    """

    def begun(self, match: Match) -> None:
        return None

    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        """These actions have been sent. One that is only repeated is no decision."""
        return

    def polled(self) -> None:
        """What follows holds at most one step of each game."""
        return

    def observed(self, steps: Timesteps) -> None:
        """This is what came of them, exactly as the environment gave it."""
        return

    def ended(self, episode: Episode) -> None:
        return None

    def over(self, match: Match) -> None:
        return None


class EnvironmentLoop:
    """`policies` is read at every step, so that its owner may swap one in mid-episode."""

    def __init__(
        self,
        pool: Pool,
        policies: Mapping[str, Policy],
        observer: Observer,
        stopwatch: Stopwatch,
        cast: Cast = lambda stage: {},
        goals: Mapping[str, GoalFunction] = {},
    ) -> None:
        self._pool = pool
        self._policies = policies
        self._observer = observer
        self._enter = stopwatch.enter
        self._cast = cast
        self._goals = goals
        self.matches: dict[int, Match] = {}  # by place
        self._recast: set[str] = set()  # the sides that have ever had a stand-in
        self._waiting: list[tuple[str, Policy | None, Array, Array]] = []
        self.scores = np.zeros(pool.size)
        self.lengths = np.zeros(pool.size, np.int64)
        self._held = {
            side: HeldActions(own.action, pool.size) for side, own in pool.spec.sides.items()
        }
        self._unseen: list[tuple[str, Array]] = []  # slots that wait, with no usable observation
        self._streaks = BadStreaks(pool)
        # By slot, its score and length before a reward that was not finite.
        self._last_known: dict[int, tuple[float, int]] = {}
        self._complaints = Throttle(log)

    async def step(self) -> None:
        """Act for the slots that wait, and take in what happens."""
        self._enter("act")
        for side, stand_in, slots, observations in self._waiting:
            decision = (stand_in or self._policies[side]).act(slots, observations)
            self._pool.send(slots, decision.actions)
            self._held[side].remember(slots, decision.actions)
            if not stand_in:
                self._observer.decided(side, slots, decision)
        for side, slots in self._unseen:
            self._pool.send(slots, self._held[side].repeat(slots))
        self._waiting, self._unseen = [], []
        self._enter("step_env")
        events = await self._pool.poll()
        self._enter("record")
        self._observer.polled()
        for event in events:
            if isinstance(event, Timesteps):
                for stand_in, steps in self._by_player(event):
                    self._take_in(steps, stand_in)
            else:
                self._close(event.place, is_whole=isinstance(event, Over) and event.is_whole)
                if isinstance(event, Begun):
                    self._open(event)

    def first_learner_in(self, place: int) -> tuple[str, int] | None:
        """Its side and its slot."""
        match = self.matches.get(place)
        playing = match.playing.items() if match else ()
        return next(((s, slot) for slot, s in playing if match and s not in match.stand_ins), None)

    def _open(self, begun: Begun) -> None:
        match = self.matches[begun.place] = Match(begun.place, begun.stage, self._cast(begun.stage))
        self._recast.update(match.stand_ins)
        self._observer.begun(match)

    def _close(self, place: int, *, is_whole: bool) -> None:
        if match := self.matches.get(place):
            for slot in [slot for slot in match.playing if self.lengths[slot]]:
                self._end(slot, "interrupted", {})
            for slot, side in match.playing.items():  # these never took a step
                self._player(match, side).conclude(slot)
            match.is_whole = is_whole and not match.has_lost_reward
            self._observer.over(self.matches.pop(place))

    def _match_of(self, slot: int) -> Match:
        return self.matches[slot // self._pool.seats]

    def _player(self, match: Match, side: str) -> Policy:
        return match.stand_ins.get(side) or self._policies[side]

    def _by_player(self, steps: Timesteps) -> Iterator[tuple[Policy | None, Timesteps]]:
        if steps.policy not in self._recast:
            yield None, steps
            return
        indices = defaultdict(list)
        for index, slot in enumerate(steps.slots.tolist()):
            indices[self._match_of(slot).stand_ins.get(steps.policy)].append(index)
        for stand_in, own in indices.items():
            yield stand_in, steps.at(np.array(own))

    def _take_in(self, steps: Timesteps, stand_in: Policy | None) -> None:
        if not stand_in:
            self._observer.observed(steps)
        first = steps.kinds == StepType.FIRST.value
        if first.any():
            (stand_in or self._policies[steps.policy]).reset(steps.slots[first])
            self._held[steps.policy].reset(steps.slots[first])
            for slot in steps.slots[first].tolist():
                self._match_of(slot).playing[slot] = steps.policy

        self._streaks.count(steps)
        self._add_rewards(steps)
        self.lengths[steps.slots] += ~first

        going_on = steps.kinds < StepType.TERMINATED.value
        for index in np.flatnonzero(~going_on):
            slot = int(steps.slots[index])
            figures = steps.figures.get(slot, {})
            if goal := self._goals.get(steps.policy):
                figures = {SUCCESS: 0.0} | figures  # first, so that it is never left out
                is_met = steps.is_seen[index] and goal(steps.observations[[index]])[0] > 0
                figures[SUCCESS] = float(is_met)
            self._end(slot, "terminated" if steps.is_terminal[index] else "truncated", figures)
        if steps.losses and (unseen := going_on & ~steps.is_seen).any():
            self._unseen.append((steps.policy, steps.slots[unseen]))
            going_on &= steps.is_seen
        if going_on.any():
            waiting = steps.slots[going_on], steps.observations[going_on]
            self._waiting.append((steps.policy, stand_in, *waiting))

    def _add_rewards(self, steps: Timesteps) -> None:
        """After one that is not finite an episode's return is unknown, so its record ends there."""
        bad = steps.losses.get("reward")
        if bad is None:
            self.scores[steps.slots] += steps.rewards
            return
        self._complaints.warn("A reward was NaN or infinite, so its episode has no return.")
        for slot in steps.slots[bad].tolist():
            self._last_known.setdefault(slot, (self.scores[slot], self.lengths[slot]))
            self._match_of(slot).has_lost_reward = True
        self.scores[steps.slots[~bad]] += steps.rewards[~bad]

    def _end(self, slot: int, ending: Ending, figures: Figures) -> None:
        match = self._match_of(slot)
        side, score, length = match.playing.pop(slot), self.scores[slot], self.lengths[slot]
        self.scores[slot], self.lengths[slot] = 0, 0
        if slot in self._last_known:
            (score, length), ending, figures = self._last_known.pop(slot), "interrupted", {}
        told = self._player(match, side).conclude(slot)
        figures = dict(islice((told | figures).items(), MAX_FIGURES))
        episode = Episode(
            policy=side, score=float(score), length=int(length), ending=ending, figures=figures
        )
        match.episodes.append(episode)
        if side not in match.stand_ins:
            self._observer.ended(episode)
