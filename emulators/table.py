"""Follows one game whose agents come and go by name, and gives each exactly one last step."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rollcast.emulators.figures import figures_of
from rollcast.emulators.pool import Figures, Kind, Timesteps
from rollcast.shared.records import Array
from rollcast.shared.spaces import Misfit, ObservationCodec
from rollcast.shared.spec import STATE, Spec


@dataclass(frozen=True)
class Scene:
    """What a game says after a reset or a step, by agent. An agent with no observation is gone."""

    observations: Mapping[Any, Any]
    rewards: Mapping[Any, Any] = field(default_factory=dict)
    endings: Mapping[Any, Kind] = field(default_factory=dict)
    infos: Mapping[Any, Any] = field(default_factory=dict)
    state: Any = None


class Entry(NamedTuple):
    side: str
    slot: int
    kind: Kind
    reward: float
    observation: Array
    figures: Figures


class Layout:
    """What the games of a pool have in common."""

    def __init__(self, spec: Spec, seats: int) -> None:
        self.seats = seats
        self.sides = spec.sides
        self._codecs = {name: ObservationCodec(own.observation) for name, own in self.sides.items()}
        self._dtypes = {name: own.dtype for name, own in self.sides.items()}

    def flatten(self, side: str, observation: Any, state: Any) -> Array:
        flat = self._codecs[side].fill(np.empty(1, self._dtypes[side]), observation)
        if self.sides[side].state:
            try:
                flat[STATE][0] = np.reshape(state, flat[STATE].shape[1:])
            except (TypeError, ValueError) as error:
                raise Misfit(f"state() does not fit state_space ({error})") from None
        return flat


class Table:
    def __init__(
        self,
        layout: Layout,
        place: int,
        side_of: Callable[[Any], str],
        vanish_reward: float = 0.0,
    ) -> None:
        self._layout, self._side_of, self._vanish_reward = layout, side_of, vanish_reward
        self._slots = range(place * layout.seats, (place + 1) * layout.seats)
        self.playing: dict[Hashable, Entry] = {}  # each agent's latest

    def take(self, scene: Scene) -> list[Entry]:
        """The entries of those who acted, and then of those who join."""
        stepped = {agent: self._step(agent, last, scene) for agent, last in self.playing.items()}
        self.playing = {agent: own for agent, own in stepped.items() if own.kind == Kind.MIDDLE}
        # Some games go on listing an agent that has ended.
        new = [
            each for each in scene.observations if not (each in stepped or each in scene.endings)
        ]
        return [*stepped.values(), *(self._join(agent, scene) for agent in new)]

    def _step(self, agent: Hashable, last: Entry, scene: Scene) -> Entry:
        if agent in scene.observations:
            observation = self._flatten(agent, last.side, scene)
            kind, reward = scene.endings.get(agent, Kind.MIDDLE), scene.rewards.get(agent, 0)
        else:
            observation, kind = last.observation, scene.endings.get(agent, Kind.TERMINATED)
            reward = scene.rewards.get(agent, self._vanish_reward)
        figures = {} if kind == Kind.MIDDLE else figures_of(scene.infos.get(agent))
        return Entry(last.side, last.slot, kind, np.asarray(reward).item(), observation, figures)

    def _join(self, agent: Hashable, scene: Scene) -> Entry:
        side, taken = self._side_of(agent), {each.slot for each in self.playing.values()}
        if side not in self._layout.sides:
            known = ", ".join(self._layout.sides)
            raise Misfit(f"the agent {agent!r:.80} belongs to none of the policies ({known})")
        slot = next((slot for slot in self._slots if slot not in taken), None)
        if slot is None:
            raise Misfit(f"with {agent!r:.80}, there are over {len(self._slots)} agents at once")
        self.playing[agent] = Entry(
            side, slot, Kind.FIRST, 0, self._flatten(agent, side, scene), {}
        )
        return self.playing[agent]

    def _flatten(self, agent: Hashable, side: str, scene: Scene) -> Array:
        try:
            return self._layout.flatten(side, scene.observations[agent], scene.state)
        except Misfit as error:
            raise Misfit(f"for the agent {agent!r:.80}, {error}") from None


def gather(entries: Iterable[Entry]) -> list[Timesteps]:
    """By side. Those who join come last, since one may take a seat that has just been left."""
    groups: dict[tuple[bool, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.kind == Kind.FIRST, entry.side].append(entry)
    return [
        Timesteps(
            side,
            slots=np.array([each.slot for each in own]),
            kinds=np.array([each.kind for each in own], np.uint8),
            rewards=np.array([each.reward for each in own], np.float64),
            observations=np.concatenate([each.observation for each in own]),
            figures={each.slot: each.figures for each in own if each.kind > Kind.MIDDLE},
        )
        for (_, side), own in sorted(groups.items())
    ]
