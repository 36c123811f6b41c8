"""One game of a world, as a PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pettingzoo import ParallelEnv
from pydantic import ValidationError

from rollcast.emulators.worlds.world import ABSENT, MIDDLE, TERMINATED, TRUNCATED, World, observed
from rollcast.shared.config.section import Section
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array, first_problem

ByAgent = dict[str, Any]


class WorldEnv(ParallelEnv):  # type: ignore[misc]
    """A subclass names its world, and the settings that are its keyword arguments."""

    world_type: ClassVar[type[World[Any]]]
    settings_type: ClassVar[type[Section]]

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        self.world, self.settings = self.world_type(1), self.settings_from(arguments)
        self.render_mode = render_mode
        self.metadata = {
            "name": type(self).__name__,
            "render_modes": ["rgb_array"],
            "render_fps": self.world.steps_per_second,
        }
        self._agent_indices = {
            self.world.agents[n]: n for n in self.world.agent_indices_under(self.settings)
        }
        self.possible_agents, self.state_space = list(self._agent_indices), self.world.state_space
        self.agents: list[str] = []
        self._random = np.random.default_rng()
        # Spaces have random streams of their own, so agents must not share one.
        worlds = {agent: self.world_type(0) for agent in self._agent_indices}
        self.observation_spaces = {agent: own.observation_space for agent, own in worlds.items()}
        self.action_spaces = {agent: own.action_space for agent, own in worlds.items()}

    @classmethod
    def settings_from(cls, arguments: Mapping[str, Any]) -> Section:
        try:
            return cls.settings_type.model_validate(arguments)
        except ValidationError as error:
            known = ", ".join(cls.settings_type.model_fields)
            raise UserError(
                f"{cls.__name__} cannot take {first_problem(error)}. Its arguments are {known}."
            ) from None

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.world.begin(0, self.settings, self._random)
        self.agents = list(self.possible_agents)
        observations = {
            agent: observed(self.world, 0, n) for agent, n in self._agent_indices.items()
        }
        return observations, {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        world, space = self.world, self.world.action_space
        chosen = np.zeros((1, len(world.agents), *space.shape), np.float32)
        for agent in self.agents:
            chosen[0, self._agent_indices[agent]] = np.nan_to_num(actions[agent]).clip(
                space.low, space.high
            )
        world.step(chosen, progress=0.0)
        step_types = world.step_types[0].tolist()
        agent_indices = {
            agent: agent_index
            for agent, agent_index in self._agent_indices.items()
            if step_types[agent_index] != ABSENT
        }
        self.agents = [
            agent
            for agent, agent_index in agent_indices.items()
            if step_types[agent_index] == MIDDLE
        ]
        return (
            {
                agent: observed(world, 0, agent_index)
                for agent, agent_index in agent_indices.items()
            },
            {
                agent: float(world.rewards[0, agent_index])
                for agent, agent_index in agent_indices.items()
            },
            {
                agent: step_types[agent_index] == TERMINATED
                for agent, agent_index in agent_indices.items()
            },
            {
                agent: step_types[agent_index] == TRUNCATED
                for agent, agent_index in agent_indices.items()
            },
            {
                a: {} if a in self.agents else world.info(0, agent_index)
                for a, agent_index in agent_indices.items()
            },
        )

    def state(self) -> Array:
        state: Array = self.world.state()[0]
        return state

    def render(self) -> Array:
        return self.world.draw(0)
