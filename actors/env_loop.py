"""The environment loop. Training and evaluation both use it, with different observers."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Protocol

import numpy as np

from rollcast.actors.bad_steps import BadStreaks, HeldActions
from rollcast.actors.multi_agent.match import Match
from rollcast.actors.policies.base import Decision, Policy
from rollcast.actors.shield.goal import GoalFunction
from rollcast.emulators.info import end_reason_in
from rollcast.emulators.pool import Begun, NumericInfo, Over, Pool, StepType, Timesteps
from rollcast.shared.data.rows import END_REASON, MAX_INFO_KEYS, SUCCESS, Ending, Episode
from rollcast.shared.records import Array
from rollcast.shared.telemetry.logs import Throttle
from rollcast.shared.telemetry.stopwatch import Stopwatch

log = logging.getLogger(__name__)

# A new game's opponents, by side or by seat, given its stage.
OpponentFn = Callable[[int], Mapping[str, Policy]]


class Observer(Protocol):
    """Receives the loop's events. Steps and episodes of opponents are left out.

    Every method does nothing by default, so a subclass defines only those that it needs.
    """

    def begun(self, match: Match) -> None:
        return None

    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        """These actions were sent. Not called for an action repeated after a bad observation."""
        return

    def polled(self) -> None:
        """A new batch of events begins. It has at most one step of each environment."""
        return

    def observed(self, steps: Timesteps) -> None:
        """The results of the actions, exactly as the environments returned them."""
        return

    def ended(self, episode: Episode) -> None:
        return None

    def over(self, match: Match) -> None:
        return None


class EnvironmentLoop:
    """Steps a pool with policies. `policies` is read at every step, so one may be swapped."""

    def __init__(
        self,
        pool: Pool,
        policies: Mapping[str, Policy],
        observer: Observer,
        stopwatch: Stopwatch,
        opponent_fn: OpponentFn = lambda stage: {},
        goals: Mapping[str, GoalFunction] = {},
    ) -> None:
        self._pool = pool
        self._policies = policies
        self._observer = observer
        self._enter = stopwatch.enter
        self._opponent_fn = opponent_fn
        self._goals = goals
        self.matches: dict[int, Match] = {}  # by env index
        self._sides_with_opponents: set[str] = set()  # at any time so far
        self._waiting: list[tuple[str, Policy | None, Array, Array]] = []
        self.returns = np.zeros(pool.size)
        self.lengths = np.zeros(pool.size, np.int64)
        self._corrected: Counter[int] = Counter()  # steps, by slot
        self._held = {side: HeldActions(own, pool.size) for side, own in pool.spec.sides.items()}
        # Slots that wait, with no usable observation.
        self._unseen: list[tuple[str, Array, Array]] = []
        self._streaks = BadStreaks(pool)
        # By slot, its return and length before a reward that was not finite.
        self._last_known: dict[int, tuple[float, int]] = {}
        self._warnings = Throttle(log)

    async def step(self) -> None:
        """Choose actions for the waiting slots, and process the events that follow."""
        self._enter("act")
        for side, opponent, slots, observations in self._waiting:
            decision = (opponent or self._policies[side]).act(slots, observations)
            self._pool.send(slots, decision.actions)
            self._held[side].remember(slots, decision.actions)
            if not opponent:
                self._observer.decided(side, slots, decision)
        for side, slots, observations in self._unseen:
            self._pool.send(slots, self._held[side].repeat(slots, observations))
        self._waiting, self._unseen = [], []
        self._enter("step_env")
        events = await self._pool.poll()
        self._enter("record")
        self._observer.polled()
        for event in events:
            if isinstance(event, Timesteps):
                for opponent, steps in self._by_player(event):
                    self._take_in(steps, opponent)
            elif isinstance(event, Over):
                self._close(event)
            else:
                if event.env_index in self.matches:
                    self._close(Over(env_index=event.env_index, is_whole=False))
                self._open(event)

    def first_learner_in(self, env_index: int) -> tuple[str, int] | None:
        """The side and slot of the first agent in that environment that is not an opponent."""
        match = self.matches.get(env_index)
        playing = match.playing.items() if match else ()
        return next(((s, slot) for slot, s in playing if match and s not in match.opponents), None)

    def cut_off(self, env_index: int) -> None:
        """End that game for the observer. The environment plays on, in a game that never began."""
        match = self.matches[env_index]
        rest = Match(
            env_index, match.stage, match.opponents, match.seats, playing={**match.playing}
        )
        self._close(Over(env_index=env_index, is_whole=False))
        self.matches[env_index] = rest

    def _open(self, begun: Begun) -> None:
        match = self.matches[begun.env_index] = Match(
            begun.env_index, begun.stage, self._opponent_fn(begun.stage), self._pool.spec.seats
        )
        self._sides_with_opponents.update(match.seats.get(role, role) for role in match.opponents)
        self._observer.begun(match)

    def _close(self, over: Over) -> None:
        if match := self.matches.get(over.env_index):
            for slot in [slot for slot in match.playing if self.lengths[slot]]:
                self._end(slot, "interrupted", {})
            for slot, side in match.playing.items():  # these never took a step
                self._player(match, side).conclude(slot)
            match.is_whole = over.is_whole and not match.has_lost_reward
            match.seat_outcomes = over.outcomes
            self._observer.over(self.matches.pop(over.env_index))

    def _match_of(self, slot: int) -> Match:
        return self.matches[slot // self._pool.agents_per_env]

    def _role_of(self, slot: int, side: str) -> str:
        return self._match_of(slot).role_of(side, slot % self._pool.agents_per_env)

    def _player(self, match: Match, side: str) -> Policy:
        return match.opponents.get(side) or self._policies[side]

    def _by_player(self, steps: Timesteps) -> Iterator[tuple[Policy | None, Timesteps]]:
        if steps.policy not in self._sides_with_opponents:
            yield None, steps
            return
        indices = defaultdict(list)
        for index, slot in enumerate(steps.slots.tolist()):
            indices[self._match_of(slot).opponents.get(self._role_of(slot, steps.policy))].append(
                index
            )
        for opponent, own in indices.items():
            yield opponent, steps.at(np.array(own))

    def _take_in(self, steps: Timesteps, opponent: Policy | None) -> None:
        if not opponent:
            self._observer.observed(steps)
        for slot, action in steps.corrections.items():
            (opponent or self._policies[steps.policy]).overrule(np.array([slot]), action[None])
            self._corrected[slot] += 1
        first = steps.step_types == StepType.FIRST.value
        if first.any():
            (opponent or self._policies[steps.policy]).reset(steps.slots[first])
            self._held[steps.policy].reset(steps.slots[first])
            for slot in steps.slots[first].tolist():
                self._match_of(slot).playing[slot] = self._role_of(slot, steps.policy)

        self._streaks.count(steps)
        self._add_rewards(steps)
        self.lengths[steps.slots] += ~first

        going_on = steps.step_types < StepType.TERMINATED.value
        for index in np.flatnonzero(~going_on):
            slot = int(steps.slots[index])
            info = steps.infos.get(slot, {})
            if goal := self._goals.get(steps.policy):
                info = {SUCCESS: 0.0} | info  # first, so that it is never left out
                is_met = steps.is_seen[index] and goal(steps.observations[[index]])[0] > 0
                info[SUCCESS] = float(is_met)
            self._end(slot, "terminated" if steps.is_terminal[index] else "truncated", info)
        if steps.losses and (unseen := going_on & ~steps.is_seen).any():
            self._unseen.append((steps.policy, steps.slots[unseen], steps.observations[unseen]))
            going_on &= steps.is_seen
        if going_on.all():
            self._waiting.append((steps.policy, opponent, steps.slots, steps.observations))
        elif going_on.any():
            waiting = steps.slots[going_on], steps.observations[going_on]
            self._waiting.append((steps.policy, opponent, *waiting))

    def _add_rewards(self, steps: Timesteps) -> None:
        """A reward that is not finite makes the return unknown, so only earlier steps count."""
        bad = steps.losses.get("reward")
        if bad is None:
            self.returns[steps.slots] += steps.rewards
            return
        self._warnings.warn("A reward was NaN or infinite, so its episode has no return.")
        for slot in steps.slots[bad].tolist():
            self._last_known.setdefault(slot, (self.returns[slot], self.lengths[slot]))
            self._match_of(slot).has_lost_reward = True
        self.returns[steps.slots[~bad]] += steps.rewards[~bad]

    def _end(self, slot: int, ending: Ending, info: NumericInfo) -> None:
        match = self._match_of(slot)
        side, episode_return, length = (
            match.playing.pop(slot),
            self.returns[slot],
            self.lengths[slot],
        )
        self.returns[slot], self.lengths[slot] = 0, 0
        if slot in self._last_known:
            (episode_return, length), ending, info = self._last_known.pop(slot), "interrupted", {}
        told = self._player(match, side).conclude(slot)
        if corrected := self._corrected.pop(slot, 0):
            told["corrections"] = corrected
        reason = end_reason_in(info)
        reason_name = None if reason is None else f"{END_REASON}.{reason}"
        numbers = ((name, value) for name, value in (told | info).items() if name != reason_name)
        episode = Episode(
            policy=side,
            episode_return=float(episode_return),
            length=int(length),
            ending=ending,
            end_reason=reason,
            info=dict(islice(numbers, MAX_INFO_KEYS)),
        )
        match.episodes.append(episode)
        if side not in match.opponents:
            self._observer.ended(episode)
