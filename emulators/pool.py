"""The pool: all that an actor sees of its environments."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from rollcast.shared.data.rows import non_finite
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.records import Array, Record

Figures = dict[str, float]


class StepType(IntEnum):
    """Where a timestep stands in its episode."""

    FIRST = 0
    MIDDLE = 1
    TERMINATED = 2
    TRUNCATED = 3


# The kind that a batch gives a termination whose observation did not fit, and is left blank.
TERMINATED_UNSEEN = len(StepType)


@dataclass(frozen=True)
class Timesteps:
    """What has just happened to some agents of one side, each at most once.

    A side is the agents that share a policy's name. A slot that has not ended now awaits an action.
    """

    policy: str
    slots: Array
    kinds: Array
    rewards: Array  # float64
    observations: Array  # structured, as ObservationCodec makes them
    figures: dict[int, Figures] = field(default_factory=dict)  # by slot, for those that ended

    @cached_property
    def faults(self) -> dict[str, Array]:
        """For each field that is NaN, infinite or blank somewhere, the entries in which it is."""
        faults = non_finite(self.observations) | non_finite(self.rewards.view([("reward", "f8")]))
        if np.count_nonzero(blank := self.kinds == TERMINATED_UNSEEN):
            faults["observation"] = blank | faults.get("observation", False)
        return faults

    @cached_property
    def is_seen(self) -> Array:
        """The entries whose observation can be used."""
        is_seen = np.ones(len(self.slots), bool)
        for name, bad in self.faults.items():
            if name != "reward":
                is_seen &= ~bad
        return is_seen

    @cached_property
    def is_terminal(self) -> Array:
        is_terminal: Array = (self.kinds > StepType.MIDDLE.value) & (
            self.kinds != StepType.TRUNCATED.value
        )
        return is_terminal

    @cached_property
    def losses(self) -> dict[str, Array]:
        """The faults that cost a step. Nothing is learnt from what follows a termination."""
        faults = self.faults.items()
        losses = {
            name: bad if name == "reward" else bad & ~self.is_terminal for name, bad in faults
        }
        return {name: bad for name, bad in losses.items() if bad.any()}

    def at(self, indices: Array) -> "Timesteps":
        columns = (self.slots, self.kinds, self.rewards, self.observations)
        slots, kinds, rewards, observations = (column[indices] for column in columns)
        return Timesteps(self.policy, slots, kinds, rewards, observations, self.figures)


def reward_of(value: Any) -> float:
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError, OverflowError):
        raise SpaceMismatch(
            f"the reward is {value!r:.80}, and should be one real number."
        ) from None


class Begun(Record):
    """A new game. Any that was under way in its place is cut short."""

    place: int
    stage: int


class Over(Record):
    """In a game that is not whole, the last actions had no result."""

    place: int
    is_whole: bool


Event = Timesteps | Begun | Over
Move = tuple[Array, Array]  # slots, and their actions


def as_games(steps: Timesteps) -> list[Event]:
    """Where each slot is a place of its own, an episode is a game."""
    if (steps.kinds == StepType.MIDDLE.value).all():
        return [steps]
    begun, over = (
        steps.slots[steps.kinds == StepType.FIRST.value],
        steps.slots[steps.kinds > StepType.MIDDLE.value],
    )
    return [
        *(Begun(place=place, stage=0) for place in begun.tolist()),
        steps,
        *(Over(place=place, is_whole=True) for place in over.tolist()),
    ]


class Pool(Protocol):
    """Places where games start by themselves. Slot n is an agent in the place n // `seats`."""

    spec: Spec
    size: int  # slots
    seats: int

    def send(self, slots: Array, actions: Array) -> None:
        """Give waiting slots their actions, in the environment's own units."""

    def steer(self, course: StageWeights) -> None:
        """It holds for the games that begin from now on."""

    async def poll(self) -> list[Event]:
        """Wait until something has happened, and return it in order. It may give up early."""

    def pause(self) -> None:
        """Cut every episode short, and keep still until the next poll."""

    def reset(self, seed: int | None = None) -> None:
        """Cut every episode short, and start new ones."""

    async def close(self) -> None: ...


class Picture(Record):
    """The first place, as RGB of shape [height, width, 3]."""

    pixels: Array
    per_second: float


class FilmablePool(Pool, Protocol):
    async def render(self) -> Picture | None:
        """None if nothing has happened there since the last."""
