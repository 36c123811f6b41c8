"""What an actor and its simulator process say to each other."""

import functools
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from rollcast.emulators.pool import Begun, Event, Move, Over, Picture, Timesteps
from rollcast.shared.code import user_code
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol import codec
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.protocol.previews import Detail
from rollcast.shared.records import Array, Record

LENGTH = struct.Struct("<Q")


class Owner(Record):
    """The actor or evaluator that a simulator works for."""

    run_id: str
    name: str


class Open(Record):
    config: Config
    count: int
    seed: int
    renders: bool = False
    shares_generator: bool = False
    member: Owner | None = None
    files: Fingerprint = Field(default_factory=user_code.expected.copy)


class Opened(Record):
    spec: Spec
    size: int
    agents_per_env: int
    pid: int
    code: Fingerprint


class Reset(Record):
    seed: int | None
    stage_weights: StageWeights


class Step(NamedTuple):
    moves: list[Move]
    stage_weights: StageWeights


class Restart(Record):
    env_indices: list[int]
    stage_weights: StageWeights


class Render(Record):
    pass


class RenderText(Record):
    pass


class Text(Record):
    text: str


class RenderPreview(Record):
    envs: list[tuple[int, Detail]]


class Previews(Record):
    pictures: list[Array]  # encoded
    cost: float  # CPU seconds, or what the wait was worth


class Stepped(NamedTuple):
    """Events as plain lists. Like `Step`, it is sent too often to be validated at each end."""

    events: list[list[Any]]

    @classmethod
    def of(cls, events: list[Event]) -> "Stepped":
        return cls(list(map(_packed, events)))

    def unpack(self, dtypes: Mapping[str, np.dtype]) -> list[Event]:
        return [_unpacked(kind, fields, dtypes) for kind, *fields in self.events]


def _packed(event: Event) -> list[Any]:
    if isinstance(event, Begun):
        return ["Begun", event.env_index, event.stage]
    if isinstance(event, Over):
        return ["Over", event.env_index, event.is_whole, event.outcomes]
    columns = event.slots, event.step_types, event.rewards, event.observations.view(np.uint8)
    by_slot = list(event.infos.items()), list(event.corrections.items())
    return ["Timesteps", event.policy, *columns, *by_slot]


def _unpacked(kind: str, fields: list[Any], dtypes: Mapping[str, np.dtype]) -> Event:
    if kind == "Begun":
        return Begun(*fields)
    if kind == "Over":
        return Over(*fields)
    policy, slots, step_types, rewards, flat, infos, corrections = fields
    observations = flat.view(dtypes[policy])
    return Timesteps(
        policy, slots, step_types, rewards, observations, dict(infos), dict(corrections)
    )


class Raised(Record):
    summary: str
    trace: str = ""
    is_mistake: bool = False  # trying again would not help


Message = Record | Step | Stepped

_TYPES: dict[str, type[Record]] = {
    kind.__name__: kind
    for kind in (
        Open,
        Opened,
        Reset,
        Restart,
        Render,
        Picture,
        RenderText,
        Text,
        RenderPreview,
        Previews,
        Raised,
    )
}


def pack(message: Message) -> bytes:
    body: object
    if isinstance(message, Step):
        body = message.moves, message.stage_weights.shares, message.stage_weights.progress
    else:
        body = message.events if isinstance(message, Stepped) else message.model_dump()
    pieces = codec.with_lengths(codec.encode([type(message).__name__, body]))
    return b"".join([LENGTH.pack(sum(map(len, pieces))), *pieces])


def unpack(data: bytes) -> Message:
    kind, body = codec.decode(codec.split(data))
    if kind == "Step":
        moves, shares, progress = body
        return Step(moves, _stage_weights(progress, *shares))
    return Stepped(body) if kind == "Stepped" else _TYPES[kind].model_validate(body)


@functools.lru_cache(maxsize=1)
def _stage_weights(progress: float, *shares: float) -> StageWeights:
    """They come with every step, and are validated only when they change."""
    return StageWeights(shares=list(shares), progress=progress)
