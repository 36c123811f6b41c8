"""The pool: all that an actor sees of its environments."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from rollcast.shared.data.rows import non_finite
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol.league import StageWeights, Verdict
from rollcast.shared.records import Array, Record

NumericInfo = dict[str, float]


class StepType(IntEnum):
    """Where a timestep stands in its episode."""

    FIRST = 0
    MIDDLE = 1
    TERMINATED = 2
    TRUNCATED = 3


# The step type of a termination whose observation did not fit its space, and is left blank.
TERMINATED_UNSEEN = len(StepType)


@dataclass(frozen=True)
class Timesteps:
    """What has just happened to some agents of one side, each at most once.

    A side is the agents that share a policy's name. A slot that has not ended now awaits an action.
    """

    policy: str
    slots: Array
    step_types: Array
    rewards: Array  # float64
    observations: Array  # structured, as ObservationCodec makes them
    infos: dict[int, NumericInfo] = field(default_factory=dict)  # by slot, for those that ended
    # By slot, the action that was taken, where it was not the one sent.
    corrections: dict[int, Array] = field(default_factory=dict)

    @cached_property
    def faults(self) -> dict[str, Array]:
        """For each field that is NaN, infinite or blank somewhere, the entries in which it is."""
        faults = non_finite(self.observations) | non_finite(self.rewards.view([("reward", "f8")]))
        if np.count_nonzero(blank := self.step_types == TERMINATED_UNSEEN):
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
        is_terminal: Array = (self.step_types > StepType.MIDDLE.value) & (
            self.step_types != StepType.TRUNCATED.value
        )
        return is_terminal

    @cached_property
    def losses(self) -> dict[str, Array]:
        """The faults that make a step unusable. A bad terminal observation is never learnt from."""
        faults = self.faults.items()
        losses = {
            name: bad if name == "reward" else bad & ~self.is_terminal for name, bad in faults
        }
        return {name: bad for name, bad in losses.items() if bad.any()}

    def at(self, indices: Array) -> "Timesteps":
        columns = (self.slots, self.step_types, self.rewards, self.observations)
        slots, step_types, rewards, observations = (column[indices] for column in columns)
        corrections = {slot: own for slot, own in self.corrections.items() if slot in slots}
        return Timesteps(
            self.policy, slots, step_types, rewards, observations, self.infos, corrections
        )


def reward_of(value: Any) -> float:
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError, OverflowError):
        raise SpaceMismatch(
            f"the reward is {value!r:.80}, and should be one real number."
        ) from None


@dataclass(slots=True)
class Begun:
    """A new game has begun. Any that was under way in that environment is interrupted."""

    env_index: int
    stage: int


@dataclass(slots=True)
class Over:
    """A game has ended. Unless `is_whole`, it was cut short and its last actions had no result."""

    env_index: int
    is_whole: bool
    outcomes: dict[str, Verdict] = field(default_factory=dict)  # of a turn-based game, by seat


Event = Timesteps | Begun | Over
Move = tuple[Array, Array]  # slots, and their actions


def as_games(steps: Timesteps) -> list[Event]:
    """Add Begun and Over events to single-agent steps, where each episode is a game."""
    if (steps.step_types == StepType.MIDDLE.value).all():
        return [steps]
    begun, over = (
        steps.slots[steps.step_types == StepType.FIRST.value],
        steps.slots[steps.step_types > StepType.MIDDLE.value],
    )
    return [
        *(Begun(env_index=env_index, stage=0) for env_index in begun.tolist()),
        steps,
        *(Over(env_index=env_index, is_whole=True) for env_index in over.tolist()),
    ]


class Pool(Protocol):
    """Environments that reset by themselves, with a slot for each agent.

    Slot n is an agent in the environment n // `agents_per_env`.
    """

    spec: Spec
    size: int  # slots
    agents_per_env: int

    def send(self, slots: Array, actions: Array) -> None:
        """Give waiting slots their actions, in the environment's own units."""

    def set_stage_weights(self, stage_weights: StageWeights) -> None:
        """Set the curriculum's weights for the games that begin from now on."""

    async def poll(self) -> list[Event]:
        """Wait until something has happened, and return it in order. It may give up early."""

    def pause(self) -> None:
        """Cut every episode short, and keep still until the next poll."""

    def reset(self, seed: int | None = None) -> None:
        """Cut every episode short, and start new ones."""

    async def close(self) -> None: ...


class Picture(Record):
    """A frame of the first environment, as RGB of shape [height, width, 3]."""

    pixels: Array
    per_second: float


class FilmablePool(Pool, Protocol):
    async def render(self) -> Picture | None:
        """A frame of the first environment, or None if it has not stepped since the last."""
