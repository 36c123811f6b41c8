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
        taken = sorted(
            {
                agent_index
                for stage in self._stages
                for agent_index in world.agent_indices_under(stage)
            }
        )
        spaces = gym_spaces.describe(world.observation_space, world.action_space)
        agents = {world.agents[agent_index]: spaces for agent_index in taken}
        self.spec = policy_mapping.spec_of(agents, config, gym_spaces.leaf_of(world.state_space))
        self.agents_per_env, self.size = len(world.agents), count * len(world.agents)
        side_by_agent = np.array([policy_mapping.side_of(agent, config) for agent in world.agents])
        self._sides = {
            name: (side_by_agent == name, own.dtype) for name, own in self.spec.sides.items()
        }
        self._codec = ObservationCodec(spaces.observation)
        self._actions = np.zeros((count, self.agents_per_env, spaces.action.size), np.float32)
        self._random = np.random.default_rng()
        # Compiling takes seconds, which must not count against the first step's time limit.
        self.reset(None, StageWeights())
        self.step([], StageWeights())

    def reset(self, seed: int | None, stage_weights: StageWeights) -> list[Event]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        return self.restart(range(len(self._actions)), stage_weights)

    def step(self, moves: Sequence[Move], stage_weights: StageWeights) -> list[Event]:
        world = self.world
        for slots, actions in moves:
            self._actions.reshape(self.size, -1)[slots] = actions
        world.step(self._actions, stage_weights.progress)
        events: list[Event] = [*self._timesteps(world.step_types != ABSENT)]
        if over := np.flatnonzero(~(world.step_types == MIDDLE).any(axis=1)).tolist():
            events += [Over(env_index=env_index, is_whole=True) for env_index in over]
            events += self.restart(over, stage_weights)
        return events

    def render(self, env_indices: Sequence[int]) -> Frames:
        return list(map(self.world.draw, env_indices)), self._metadata

    def close(self) -> None:
        pass

    def restart(self, env_indices: Sequence[int], stage_weights: StageWeights) -> list[Event]:
        begun = []
        for env_index in env_indices:
            stage = draw_stage(stage_weights, len(self._stages), self._random)
            self.world.begin(env_index, self._stages[stage], self._random)
            begun.append(Begun(env_index=env_index, stage=stage))
        is_new = np.isin(np.arange(len(self._actions)), env_indices)[:, None]
        return [*begun, *self._timesteps(is_new & (self.world.step_types == FIRST))]

    def _timesteps(self, wanted: Array) -> list[Timesteps]:
        world, found = self.world, []
        for side, (is_own, dtype) in self._sides.items():
            games, agent_indices = np.nonzero(wanted & is_own)
            if not games.size:
                continue
            seen = self._codec.fill(
                np.empty(len(games), dtype), observed(world, games, agent_indices)
            )
            if self.spec.sides[side].state:
                seen[STATE] = world.state()[games]
            slots, step_types = (
                games * self.agents_per_env + agent_indices,
                world.step_types[games, agent_indices],
            )
            ended = slots[step_types > MIDDLE].tolist()
            infos = {slot: world.info(*divmod(slot, self.agents_per_env)) for slot in ended}
            found.append(
                Timesteps(side, slots, step_types, world.rewards[games, agent_indices], seen, infos)
            )
        return found
