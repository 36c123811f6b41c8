"""All the games of a simulator in one world, with no Python for each agent's step."""

from collections.abc import Sequence

import numpy as np

from rollcast.emulators.adapters import gym_spaces, policy_mapping
from rollcast.emulators.adapters.base import arguments_by_stage, draw_stage
from rollcast.emulators.pool import Begun, Event, Move, Over, Timesteps
from rollcast.emulators.rendering import Frames
from rollcast.emulators.worlds.world import ABSENT, FIRST, MIDDLE, observed
from rollcast.emulators.worlds.world_env import WorldEnv
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import STATE
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.records import Array


class WorldBatch:
    def __init__(self, config: Config, count: int, sample: WorldEnv) -> None:
        self.world = world = sample.world_type(count)
        self._metadata = sample.metadata
        self._stages = [sample.settings_from(each) for each in arguments_by_stage(config)]
        taken = sorted({seat for stage in self._stages for seat in world.seats_under(stage)})
        spaces = gym_spaces.describe(world.observation_space, world.action_space)
        agents = {world.agents[seat]: spaces for seat in taken}
        self.spec = policy_mapping.spec_of(agents, config, gym_spaces.leaf_of(world.state_space))
        self.seats, self.size = len(world.agents), count * len(world.agents)
        by_seat = np.array([policy_mapping.side_of(agent, config) for agent in world.agents])
        self._sides = {name: (by_seat == name, own.dtype) for name, own in self.spec.sides.items()}
        self._codec = ObservationCodec(spaces.observation)
        self._actions = np.zeros((count, self.seats, spaces.action.size), np.float32)
        self._random = np.random.default_rng()
        # Compiling takes seconds, which must not count against the first step's time limit.
        self.reset(None, StageWeights())
        self.step([], StageWeights())

    def reset(self, seed: int | None, course: StageWeights) -> list[Event]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        return self.restart(range(len(self._actions)), course)

    def step(self, moves: Sequence[Move], course: StageWeights) -> list[Event]:
        world = self.world
        for slots, actions in moves:
            self._actions.reshape(self.size, -1)[slots] = actions
        world.step(self._actions, course.progress)
        events: list[Event] = [*self._timesteps(world.kinds != ABSENT)]
        if over := np.flatnonzero(~(world.kinds == MIDDLE).any(axis=1)).tolist():
            events += [Over(place=place, is_whole=True) for place in over]
            events += self.restart(over, course)
        return events

    def render(self, places: Sequence[int]) -> Frames:
        return list(map(self.world.draw, places)), self._metadata

    def close(self) -> None:
        pass

    def restart(self, places: Sequence[int], course: StageWeights) -> list[Event]:
        begun = []
        for place in places:
            stage = draw_stage(course, len(self._stages), self._random)
            self.world.begin(place, self._stages[stage], self._random)
            begun.append(Begun(place=place, stage=stage))
        is_new = np.isin(np.arange(len(self._actions)), places)[:, None]
        return [*begun, *self._timesteps(is_new & (self.world.kinds == FIRST))]

    def _timesteps(self, wanted: Array) -> list[Timesteps]:
        world, found = self.world, []
        for side, (is_own, dtype) in self._sides.items():
            games, seats = np.nonzero(wanted & is_own)
            if not games.size:
                continue
            seen = self._codec.fill(np.empty(len(games), dtype), observed(world, games, seats))
            if self.spec.sides[side].state:
                seen[STATE] = world.state()[games]
            slots, kinds = games * self.seats + seats, world.kinds[games, seats]
            ended = slots[kinds > MIDDLE].tolist()
            figures = {slot: world.figures(*divmod(slot, self.seats)) for slot in ended}
            found.append(Timesteps(side, slots, kinds, world.rewards[games, seats], seen, figures))
        return found
