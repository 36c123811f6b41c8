"""Each parser that rollcast has written, as a function of bytes, with some sound input for it.

One may refuse its input by the errors that its callers expect. Anything else is a fault.
"""

import contextlib
import hashlib
import json
import socket
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import safetensors.numpy

from rollcast.emulators.android.device import getevent, scrcpy_wire
from rollcast.emulators.android.device.scrcpy import VideoStream
from rollcast.emulators.android.device.stream import DeviceError, Stream
from rollcast.emulators.browser import dialects
from rollcast.emulators.browser.agent_ids import AgentIds
from rollcast.emulators.browser.fields import BadReply
from rollcast.shared.config import layers
from rollcast.shared.errors import Malformed, UserError
from rollcast.shared.protocol import codec, wire
from rollcast.shared.protocol.events import Event
from rollcast.shared.storage import record_file, segments
from rollcast.shared.storage.checkpoints import Checkpoint

_RUN = Path(__file__).parents[2] / "tests" / "fixtures" / "run-format-3-dqn"
_LOG_HEADER = b"rollcast" + struct.pack("<I", segments.FORMAT)
_BETWEEN = b"\n--\n"  # the entries of a log
_GAME = layers.resolve(
    {"env.id": "browser", "browser.observation": 2, "browser.actions.move": 3}
    | {"browser.agents.red": 2, "browser.agents.blue": 1}
)


class Parser(NamedTuple):
    parse: Callable[[bytes], None]
    samples: Callable[[], Iterator[bytes]]


@contextlib.contextmanager
def _as_a_file(data: bytes) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield Path(file.name)


def _joined(frames: list[codec.Frame]) -> bytes:
    return b"".join(codec.with_lengths(frames))


def _message(data: bytes) -> None:
    with contextlib.suppress(Malformed, UserError):
        wire.decode(codec.split(data))


def _messages() -> Iterator[bytes]:
    spec = json.loads((_RUN / "run.json").read_text())["spec"]
    rows = {"default": np.zeros(2, np.uint8)}
    messages = [
        wire.Hello(role="actor", session="s", host="h", pid=1, spec=spec),
        wire.Heartbeat(log=["line"], events=[Event(time=1, kind="lost", source="a", text="t")]),
        wire.SaveFrame(device="d", why="parked", png=np.zeros(3, np.uint8)),
        wire.Weights(version=1, tensors={"w": np.ones((2, 2), np.float32)}),
        wire.Watch(subscriptions=[{"id": "actor-0.0"}]),
        wire.Push(chunk={"sequence": 1, "steps": 2, "rows": rows, "corrections": rows}),
        wire.Control(command="pause"),
    ]
    yield from (_joined(wire.encode(message, 1)) for message in messages)
    row = {"return": 1.0, "episode_return": 1.0, "policy": "p", "length": 1, "ending": "truncated"}
    yield _joined(codec.encode([wire.VERSION, 1, "Scores", {"episodes": [row]}]))


def _log(data: bytes) -> None:
    """As it is, and with each part under a right checksum, so that damage gets past those."""
    parts = data.split(_BETWEEN)
    entries = (struct.pack("<QI", len(part), zlib.crc32(part)) + part for part in parts)
    for segment in (data, _LOG_HEADER + b"".join(entries)):
        with _as_a_file(segment) as path, contextlib.suppress(UserError):
            list(segments.SegmentReader(path))


def _logs() -> Iterator[bytes]:
    for path in segments.paths_in(_RUN / "replay"):
        entries = [_joined(codec.encode(each.tagged())) for each in segments.SegmentReader(path)]
        yield path.read_bytes()[:4_000]
        yield from (entries[0] + _BETWEEN + entry for entry in entries[1:12])


def _checkpoint(data: bytes) -> None:
    """As a file, and as the record of a file whose checksum is right."""
    text, array = data.decode(errors="replace"), np.ones(2, np.float32)
    described = json.dumps(["t", array.dtype.name, array.shape])
    digest = hashlib.sha256(f"{text}{described}".encode() + array.tobytes()).hexdigest()
    metadata = {"rollcast_format": str(1 + len(data) % 2), "record": text, "sha256": digest}
    for contents in (data, safetensors.numpy.save({"t": array}, metadata)):
        with _as_a_file(contents) as path, contextlib.suppress(Malformed, UserError):
            record_file.load(path, Checkpoint)


def _checkpoints() -> Iterator[bytes]:
    def with_one_tensor(node: dict[str, object]) -> object:
        return {"$tensor": "t"} if "$tensor" in node else dict(list(node.items())[:12])

    yield record_file.encode(Checkpoint(env_steps=1, policies={}))
    with safetensors.safe_open(min((_RUN / "checkpoints").glob("0*")), "np") as file:
        yield json.dumps(
            json.loads(file.metadata()["record"], object_hook=with_one_tensor)
        ).encode()


def _game(data: bytes) -> None:
    """A reply on each line: to a reset, and then to steps."""
    first, *later = (partial(dialects.parse, line, 600) for line in data.split(b"\n"))
    with contextlib.suppress(BadReply):
        dialect, agent_ids = dialects.dialect_of(first(), _GAME.browser), AgentIds(_GAME)
        agent_ids.take(dialect.after_reset(first()), dialect.roles)
        for reply in later:
            agent_ids.take(dialect.after_step(reply()), dialect.roles)


def _games() -> Iterator[bytes]:
    seen, agent = {"red1": [0, 1.5]}, {"id": 1, "role": "blue", "observation": [0, 1.5]}
    keyed = {"observations": seen, "rewards": {"red1": 1}, "infos": {"red1": {"outcome": "win"}}}
    listed = {"agents": [agent | {"reward": 1, "done": True, "info": {}}], "truncated": False}
    for replies in (
        [{"type": "observation", "data": seen}, {"type": "step_result", "done": True} | keyed],
        [
            {"type": "observation", "agents": [agent]},
            {"type": "observation", "episode_done": True} | listed,
        ],
    ):
        yield "\n".join(map(json.dumps, replies)).encode()


def _touches(data: bytes) -> None:
    text = data.decode(errors="replace")
    for screen in getevent.touch_screens(text):
        fingers = getevent.Fingers(screen)
        for line in text.splitlines():
            fingers.feed(line)
            fingers.spots()


def _touch_samples() -> Iterator[bytes]:
    axes = "".join(f"  {axis} : value 0, min 0, max 9, fuzz 0\n" for axis in ("0035", "0036"))
    events = ["0003 0039 00000001", "0003 0035 00000004", "EV_ABS ABS_MT_POSITION_Y 00000002"]
    events += ["0000 0000 00000000", "0003 002f 00000001", "0000 0002 0", "EV_KEY BTN_TOUCH UP"]
    lines = "".join(f"[ 1.5] /dev/input/event1: {event}\n" for event in events)
    yield f"add device 1: /dev/input/event1\n{axes}{lines}".encode()


class _Recording(Stream):
    def __init__(self, data: bytes) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            theirs.sendall(data[:60_000])


def _video(data: bytes) -> None:
    for flags in (scrcpy_wire.FLAGS[3], scrcpy_wire.FLAGS[4]):
        with contextlib.closing(_Recording(data)) as stream, contextlib.suppress(DeviceError):
            video = VideoStream(stream, flags)
            while True:
                video.next().pixels()


def _videos() -> Iterator[bytes]:
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 32, 16, "yuv420p"
    pictures = (np.full((16, 32, 3), shade, np.uint8) for shade in (0, 90, 200))
    frames = [av.VideoFrame.from_ndarray(each).reformat(format="yuv420p") for each in pictures]
    packets = [bytes(packet) for frame in (*frames, None) for packet in encoder.encode(frame)]
    yield b"".join(scrcpy_wire.PACKET.pack(0, len(each)) + each for each in packets)


PARSERS = {
    "wire": Parser(_message, _messages),
    "log": Parser(_log, _logs),
    "checkpoint": Parser(_checkpoint, _checkpoints),
    "browser": Parser(_game, _games),
    "getevent": Parser(_touches, _touch_samples),
    "scrcpy": Parser(_video, _videos),
}
