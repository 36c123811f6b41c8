"""The pool: all that an actor sees of its environments."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Protocol

from rollcast.shared.records import Array, Record
from rollcast.shared.rows import non_finite
from rollcast.shared.spec import Spec

Figures = dict[str, float]


class Kind(IntEnum):
    """Where a timestep stands in its episode."""

    FIRST = 0
    MIDDLE = 1
    TERMINATED = 2
    TRUNCATED = 3


@dataclass(frozen=True)
class Timesteps:
    """What has just happened in some of the slots that share a policy, each slot at most once.

    A slot that has not ended now awaits an action. A FIRST in the middle of an episode means
    that the episode was cut short, and that its last action had no result.
    """

    policy: str
    slots: Array
    kinds: Array
    rewards: Array  # float64
    observations: Array  # structured, as ObservationCodec makes them
    figures: dict[int, Figures] = field(default_factory=dict)  # by slot, for those that ended

    @cached_property
    def faults(self) -> dict[str, Array]:
        """For each field that is NaN or infinite somewhere, the entries in which it is."""
        return non_finite(self.observations) | non_finite(self.rewards.view([("reward", "f8")]))


class Pool(Protocol):
    """Slots, each holding one agent, that start new episodes by themselves."""

    spec: Spec
    size: int

    def send(self, slots: Array, actions: Array) -> None:
        """Give waiting slots their actions, in the environment's own units."""

    async def poll(self) -> list[Timesteps]:
        """Wait until something has happened, and return it in order. It may give up early."""

    def pause(self) -> None:
        """Cut every episode short, and keep still until the next poll."""

    def reset(self, seed: int | None = None) -> None:
        """Cut every episode short, and start new ones."""

    async def close(self) -> None: ...


class Picture(Record):
    """The first slot, as RGB of shape [height, width, 3]."""

    pixels: Array
    per_second: float


class FilmablePool(Pool, Protocol):
    async def render(self) -> Picture | None:
        """None if nothing has happened there since the last."""
