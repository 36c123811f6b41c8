"""What an actor and its simulator process say to each other."""

import struct
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from rollcast.emulators.pool import Begun, Event, Move, NumericInfo, Over, Picture, Timesteps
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


class Step(Record):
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


class Packed(Record):
    """Timesteps whose structured observations have become bytes."""

    policy: str
    slots: Array
    step_types: Array
    rewards: Array
    observations: Array
    infos: list[tuple[int, NumericInfo]]
    corrections: list[tuple[int, Array]]

    @classmethod
    def of(cls, steps: Timesteps) -> "Packed":
        flat = {
            "observations": steps.observations.view(np.uint8),
            "infos": list(steps.infos.items()),
            "corrections": list(steps.corrections.items()),
        }
        return cls.model_validate(vars(steps) | flat)

    def unpack(self, dtype: np.dtype) -> Timesteps:
        observations = self.observations.view(dtype)
        return Timesteps(
            self.policy,
            self.slots,
            self.step_types,
            self.rewards,
            observations,
            dict(self.infos),
            dict(self.corrections),
        )


class Stepped(Record):
    events: list[Annotated[Packed | Begun | Over, Field(union_mode="left_to_right")]]

    @classmethod
    def of(cls, events: list[Event]) -> "Stepped":
        return cls(events=[Packed.of(e) if isinstance(e, Timesteps) else e for e in events])

    def unpack(self, dtypes: Mapping[str, np.dtype]) -> list[Event]:
        return [e.unpack(dtypes[e.policy]) if isinstance(e, Packed) else e for e in self.events]


class Raised(Record):
    summary: str
    trace: str = ""
    is_mistake: bool = False  # trying again would not help


_TYPES: dict[str, type[Record]] = {
    kind.__name__: kind
    for kind in (
        Open,
        Opened,
        Reset,
        Restart,
        Step,
        Stepped,
        Render,
        Picture,
        RenderText,
        Text,
        RenderPreview,
        Previews,
        Raised,
    )
}


def pack(message: Record) -> bytes:
    data = codec.join(codec.encode([type(message).__name__, message.model_dump()]))
    return LENGTH.pack(len(data)) + data


def unpack(data: bytes) -> Record:
    kind, body = codec.decode(codec.split(data))
    return _TYPES[kind].model_validate(body)
