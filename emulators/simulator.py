"""The child process that holds an actor's environments, and what it says to its parent.

Users' code runs only here, so that it can be killed when it hangs and outlived when it crashes.
"""

import faulthandler
import signal
import socket
import struct
import sys
import time
import traceback
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from rollcast.emulators.batch import Batch
from rollcast.emulators.pool import Begun, Event, Figures, Move, Over, Picture, Timesteps
from rollcast.emulators.rendering import as_rgb
from rollcast.shared import codec
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError
from rollcast.shared.league import Course
from rollcast.shared.lifecycle import die_with_parent
from rollcast.shared.records import Array, Record
from rollcast.shared.spaces import Misfit
from rollcast.shared.spec import Spec
from rollcast.shared.tiles import Detail

# A render() that waits holds up steps too. A busy machine's own delays must not count in full.
_WAITING_WEIGHT = 0.35
LENGTH = struct.Struct("<Q")

_DEFAULT_FPS = 30


class Open(Record):
    config: Config
    count: int
    renders: bool = False


class Opened(Record):
    spec: Spec
    size: int
    seats: int


class Reset(Record):
    seed: int | None
    course: Course


class Step(Record):
    moves: list[Move]
    course: Course


class Restart(Record):
    places: list[int]
    course: Course


class Render(Record):
    pass


class Glance(Record):
    places: list[tuple[int, Detail]]


class Glanced(Record):
    pictures: list[Array]  # encoded
    cost: float  # CPU seconds, or what the wait was worth


class Packed(Record):
    """Timesteps whose structured observations have become bytes."""

    policy: str
    slots: Array
    kinds: Array
    rewards: Array
    observations: Array
    figures: list[tuple[int, Figures]]

    @classmethod
    def of(cls, steps: Timesteps) -> "Packed":
        flat = {
            "observations": steps.observations.view(np.uint8),
            "figures": list(steps.figures.items()),
        }
        return cls.model_validate(vars(steps) | flat)

    def unpack(self, dtype: np.dtype) -> Timesteps:
        observations = self.observations.view(dtype)
        return Timesteps(
            self.policy, self.slots, self.kinds, self.rewards, observations, dict(self.figures)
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
        Glance,
        Glanced,
        Raised,
    )
}


def pack(message: Record) -> bytes:
    data = codec.join(codec.encode([type(message).__name__, message.model_dump()]))
    return LENGTH.pack(len(data)) + data


def unpack(data: bytes) -> Record:
    kind, body = codec.decode(codec.split(data))
    return _TYPES[kind].model_validate(body)


class Simulator:
    def __init__(self) -> None:
        self._batch: Batch | None = None

    def answer(self, request: Record) -> Record:
        try:
            return self._carry_out(request)
        except UserError as error:
            return Raised(summary=_text(str(error)), is_mistake=True)
        except Misfit as error:
            return Raised(summary=_text(f"env.id: {error}"), is_mistake=True)
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            summary = f"raised {type(error).__name__}: {error} ({where.filename}:{where.lineno})"
            return Raised(summary=_text(summary), trace=_text(traceback.format_exc()[-4000:]))

    def close(self) -> None:
        if self._batch:
            self._batch.close()

    def _carry_out(self, request: Record) -> Record:
        if isinstance(request, Open):
            # Imported here, so that the parent need not load Gymnasium to read these messages.
            from rollcast.emulators.opening import open_batch

            batch = self._batch = open_batch(request.config, request.count, renders=request.renders)
            return Opened(spec=batch.spec, size=batch.size, seats=batch.seats)
        assert self._batch, "it is opened first"
        if isinstance(request, Render):
            [frame], metadata = self._batch.render([0])
            return Picture(
                pixels=as_rgb(frame), per_second=metadata.get("render_fps") or _DEFAULT_FPS
            )
        if isinstance(request, Glance):
            return _glance(self._batch, request)
        if isinstance(request, Restart):
            return Stepped.of(self._batch.restart(request.places, request.course))
        if isinstance(request, Reset):
            return Stepped.of(self._batch.reset(request.seed, request.course))
        assert isinstance(request, Step)
        return Stepped.of(self._batch.step(request.moves, request.course))


def _glance(batch: Batch, request: Glance) -> Glanced:
    from rollcast.emulators.thumbnails import encoded  # most runs are never looked at

    cpu_before, started = time.process_time(), time.monotonic()
    places, details = zip(*request.places, strict=True)
    frames, _ = batch.render(places)
    pictures = list(map(encoded, map(as_rgb, frames), details))
    waiting = _WAITING_WEIGHT * (time.monotonic() - started)
    return Glanced(pictures=pictures, cost=max(time.process_time() - cpu_before, waiting))


def _text(text: str) -> str:
    return text[:4000].encode(errors="replace").decode()


def main(descriptor: int) -> None:
    die_with_parent(signal.SIGKILL)
    # systemd signals a whole unit. The parent decides when this process is done.
    signal.signal(signal.SIGTERM, lambda *_: None)
    faulthandler.enable()
    simulator = Simulator()
    with socket.socket(fileno=descriptor) as parent, parent.makefile("rb") as requests:
        parent.set_inheritable(False)
        try:
            while header := requests.read(LENGTH.size):
                request = unpack(requests.read(*LENGTH.unpack(header)))
                parent.sendall(pack(simulator.answer(request)))
        except ConnectionError:
            pass  # the parent left in the middle of a step
    simulator.close()


if __name__ == "__main__":
    main(int(sys.argv[1]))
