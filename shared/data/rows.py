"""Experience as it is sent and stored: one row per step, in numbered chunks.

A stream is one agent's episode. Its row 0 holds only the first observation. Each later row holds
an action, and the reward and observation that followed, so every frame is there exactly once.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.protocol.league import Result
from rollcast.shared.records import Array, Count, Name, Record, stored_as

MAX_INFO_KEYS = 64  # of an episode's `info`
SUCCESS = "is_success"  # the info key that says whether an episode ended at the goal
END_REASON = "end_reason"  # and the one that says, in a word, why it ended
_FLOAT32_MAX = np.finfo(np.float32).max


class End(IntEnum):
    """Whether a row is its stream's last, and why."""

    NO = 0
    TERMINATED = 1
    TRUNCATED = 2


_EXTRAS = {"log_pi": "<f4", "version": "<u8"}


def row_dtype(spec: PolicySpec, extras: Sequence[str] = ()) -> np.dtype:
    """A row's fields: packed, little-endian, in this order."""
    return np.dtype(
        [
            ("stream", "<u8"),
            ("step", "<u4"),
            ("end", "u1"),
            ("reward", "<f4"),
            ("action", spec.action.field),
            ("observation", spec.dtype),
            *((name, _EXTRAS[name]) for name in extras),
        ]
    )


def non_finite(records: Array) -> dict[str, Array]:
    """For each field that has one, which records hold a number that float32 cannot learn from."""
    found: dict[str, Array] = {}
    for name in records.dtype.names or ():
        column = records[name]
        if column.dtype.names:
            found |= non_finite(column)
        elif column.dtype.kind == "f":
            usable = (
                np.isfinite(column)
                if column.dtype.itemsize <= 4
                else np.abs(column) <= _FLOAT32_MAX
            )
            if np.count_nonzero(usable) < usable.size:
                found[name] = ~usable.reshape(len(column), -1).all(axis=1)
    return found


Ending = Literal["terminated", "truncated", "interrupted"]


class Episode(Record):
    """A finished episode, in the environment's own units."""

    policy: Name
    episode_return: Annotated[float, stored_as("score")] = Field(ge=-1e100, le=1e100)
    length: Count
    ending: Ending
    end_reason: Name | None = None
    info: Annotated[dict[Name, float], stored_as("figures")] = Field(
        default={}, max_length=MAX_INFO_KEYS
    )


def mean_info(episodes: Iterable[Episode]) -> dict[str, float]:
    """The mean of each info key, over the episodes that have it. No `is_success` counts as 0."""
    values, count = defaultdict(list), 0
    for episode in episodes:
        count += 1
        for name, value in episode.info.items():
            values[name].append(value)
    if SUCCESS in values:
        values[SUCCESS] += [0.0] * (count - len(values[SUCCESS]))
    # Divided first, since a sum may overflow.
    return {name: sum(value / len(own) for value in own) for name, own in values.items()}


class Chunk(Record):
    """What an actor has collected since its last chunk."""

    sequence: Count = Field(ge=1)
    steps: Count
    rows: dict[Name, Array]  # by policy, as bytes
    corrections: dict[Name, Array] = {}  # by policy, the indices of rows with a person's action
    episodes: list[Episode] = []
    results: list[Result] = []
    dropped: Count = 0  # steps that the actor has discarded since it started
