"""A multi-agent world: many games at once, as arrays of shape [game, agent, ...]."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
from gymnasium import spaces

from rollcast.emulators.pool import NumericInfo, StepType
from rollcast.shared.config.section import Section
from rollcast.shared.records import Array

# Plain numbers, for compiled code.
FIRST, MIDDLE, TERMINATED, TRUNCATED = map(int, StepType)
ABSENT = 4  # the agent was not in the game in this step

S = TypeVar("S", bound=Section, contravariant=True)


class World(Protocol[S]):
    agents: ClassVar[tuple[str, ...]]  # by agent index
    steps_per_second: ClassVar[float]
    observation_space: spaces.Space[Any]
    action_space: spaces.Box
    state_space: spaces.Box

    # Each is overwritten in place.
    step_types: Array
    rewards: Array
    observations: Array | Mapping[str, Array]

    def __init__(self, games: int) -> None: ...

    def agent_indices_under(self, settings: S) -> list[int]: ...

    def begin(self, game: int, settings: S, random: np.random.Generator) -> None: ...

    def step(self, actions: Array, progress: float) -> None:
        """In every game. `progress` is the share of the training that is done."""

    def info(self, game: int, agent_index: int) -> NumericInfo:
        """The last info of an agent that has just ended."""

    def state(self) -> Array: ...

    def draw(self, game: int) -> Array: ...


def observed(world: World[Any], games: Array | int, agent_indices: Array | int) -> Any:
    """Copies of those agents' observations."""
    if isinstance(world.observations, Mapping):
        return {
            name: np.array(own[games, agent_indices]) for name, own in world.observations.items()
        }
    return np.array(world.observations[games, agent_indices])
