"""Follows one game whose agents come and go by name, and gives each exactly one last step."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rollcast.emulators.info import figures_of, require_outcome
from rollcast.emulators.pool import TERMINATED_UNSEEN, Figures, StepType, Timesteps, reward_of
from rollcast.shared.data.spaces import ArrayCodec, ObservationCodec, SpaceMismatch
from rollcast.shared.data.spec import STATE, Spec
from rollcast.shared.records import Array


@dataclass(frozen=True)
class MultiAgentStep:
    """What a game says after a reset or a step, by agent.

    An agent with no observation is gone, unless it is `alive`: then it waits for its next turn.
    """

    observations: Mapping[Any, Any]
    rewards: Mapping[Any, Any] = field(default_factory=dict)
    endings: Mapping[Any, StepType] = field(default_factory=dict)
    infos: Mapping[Any, Any] = field(default_factory=dict)
    state: Any = None
    alive: Collection[Any] = ()


class AgentStep(NamedTuple):
    side: str
    slot: int
    kind: int  # a StepType, or TERMINATED_UNSEEN
    reward: float
    observation: Array
    figures: Figures


class Layout:
    """What the games of a pool have in common."""

    def __init__(self, spec: Spec, seats: int, *, counts_wins: bool) -> None:
        self.seats, self.counts_wins = seats, counts_wins
        self.sides = spec.sides
        self._codecs = {name: ObservationCodec(own.observation) for name, own in self.sides.items()}
        self._dtypes = {name: own.dtype for name, own in self.sides.items()}
        self._states = {
            name: ArrayCodec("state()", own.state) for name, own in self.sides.items() if own.state
        }

    def flatten(self, side: str, observation: Any, state: Any) -> Array:
        flat = self._codecs[side].fill(np.empty(1, self._dtypes[side]), observation)
        if side in self._states:
            try:
                self._states[side].fill(flat[STATE], np.reshape(state, flat[STATE].shape))
            except SpaceMismatch:
                raise
            except (TypeError, ValueError) as error:
                raise SpaceMismatch(f"state() does not fit state_space ({error})") from None
        return flat


class AgentSlots:
    def __init__(
        self,
        layout: Layout,
        place: int,
        side_of: Callable[[Any], str],
        vanish_reward: float = 0.0,
    ) -> None:
        self._layout, self._side_of, self._vanish_reward = layout, side_of, vanish_reward
        self._slots = range(place * layout.seats, (place + 1) * layout.seats)
        self.playing: dict[Hashable, AgentStep] = {}  # each agent's latest
        self._earned: dict[Hashable, float] = {}  # by those who wait, since they last acted

    @property
    def acting(self) -> dict[Hashable, AgentStep]:
        """Those whose turn it is."""
        return {agent: own for agent, own in self.playing.items() if agent not in self._earned}

    def take(self, scene: MultiAgentStep) -> list[AgentStep]:
        """The entries of those whose action has had its result, and then of those who join."""
        # Some games go on listing an agent that has ended.
        new = [a for a in scene.observations if not (a in self.playing or a in scene.endings)]
        stepped = []
        for agent, last in list(self.playing.items()):
            if entry := self._step(agent, last, scene):
                stepped.append(entry)
                self.playing[agent] = entry
                if entry.kind != StepType.MIDDLE:
                    del self.playing[agent]
        return [*stepped, *(self._join(agent, scene) for agent in new)]

    def _step(self, agent: Hashable, last: AgentStep, scene: MultiAgentStep) -> AgentStep | None:
        """None while the agent waits."""
        is_seen = agent in scene.observations
        is_there = is_seen or agent in scene.alive
        kind: int = scene.endings.get(agent, StepType.MIDDLE if is_there else StepType.TERMINATED)
        reward = reward_of(scene.rewards.get(agent, 0 if is_there else self._vanish_reward))
        reward += self._earned.pop(agent, 0)
        if kind == StepType.MIDDLE and not is_seen:
            self._earned[agent] = reward
            return None
        try:
            observation = self._flatten(agent, last.side, scene) if is_seen else last.observation
        except SpaceMismatch:
            if kind != StepType.TERMINATED:
                raise
            observation, kind = np.zeros_like(last.observation), TERMINATED_UNSEEN
        figures = {}
        if kind != StepType.MIDDLE:
            if self._layout.counts_wins:
                require_outcome(scene.infos.get(agent), f"for the agent {agent!r:.80}, info")
            figures = figures_of(scene.infos.get(agent))
        return AgentStep(last.side, last.slot, kind, reward, observation, figures)

    def _join(self, agent: Hashable, scene: MultiAgentStep) -> AgentStep:
        side, taken = self._side_of(agent), {each.slot for each in self.playing.values()}
        if side not in self._layout.sides:
            known = ", ".join(self._layout.sides)
            raise SpaceMismatch(
                f"the agent {agent!r:.80} belongs to none of the policies ({known})"
            )
        slot = next((slot for slot in self._slots if slot not in taken), None)
        if slot is None:
            raise SpaceMismatch(
                f"with {agent!r:.80}, there are over {len(self._slots)} agents at once"
            )
        self.playing[agent] = AgentStep(
            side, slot, StepType.FIRST, 0, self._flatten(agent, side, scene), {}
        )
        return self.playing[agent]

    def _flatten(self, agent: Hashable, side: str, scene: MultiAgentStep) -> Array:
        try:
            return self._layout.flatten(side, scene.observations[agent], scene.state)
        except SpaceMismatch as error:
            raise SpaceMismatch(f"for the agent {agent!r:.80}, {error}") from None


def gather(entries: Iterable[AgentStep]) -> list[Timesteps]:
    """By side. Those who join come last, since one may take a seat that has just been left."""
    groups: dict[tuple[bool, str], list[AgentStep]] = defaultdict(list)
    for entry in entries:
        groups[entry.kind == StepType.FIRST, entry.side].append(entry)
    return [
        Timesteps(
            side,
            slots=np.array([each.slot for each in own]),
            kinds=np.array([each.kind for each in own], np.uint8),
            rewards=np.array([each.reward for each in own], np.float64),
            observations=np.concatenate([each.observation for each in own]),
            figures={each.slot: each.figures for each in own if each.kind > StepType.MIDDLE},
        )
        for (_, side), own in sorted(groups.items())
    ]
