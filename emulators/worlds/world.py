"""What a multi-agent world is: many games at once, as arrays of shape [game, seat, ...]."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
from gymnasium import spaces

from rollcast.emulators.pool import Figures, StepType
from rollcast.shared.config.section import Section
from rollcast.shared.records import Array

# Plain numbers, for compiled code.
FIRST, MIDDLE, TERMINATED, TRUNCATED = map(int, StepType)
ABSENT = 4  # the seat had no agent in this step

S = TypeVar("S", bound=Section, contravariant=True)


class World(Protocol[S]):
    agents: ClassVar[tuple[str, ...]]  # by seat
    steps_per_second: ClassVar[float]
    observation_space: spaces.Space[Any]
    action_space: spaces.Box
    state_space: spaces.Box

    # Each is overwritten in place.
    kinds: Array
    rewards: Array
    observations: Array | Mapping[str, Array]

    def __init__(self, games: int) -> None: ...

    def seats_under(self, settings: S) -> list[int]: ...

    def begin(self, game: int, settings: S, random: np.random.Generator) -> None: ...

    def step(self, actions: Array, progress: float) -> None:
        """In every game. `progress` is the share of the training that is done."""

    def figures(self, game: int, seat: int) -> Figures:
        """Of an agent that has just ended."""

    def state(self) -> Array: ...

    def draw(self, game: int) -> Array: ...


def observed(world: World[Any], games: Array | int, seats: Array | int) -> Any:
    """Copies of those agents' observations."""
    if isinstance(world.observations, Mapping):
        return {name: np.array(own[games, seats]) for name, own in world.observations.items()}
    return np.array(world.observations[games, seats])
