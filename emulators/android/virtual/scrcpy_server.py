"""What scrcpy's server does on a device: it streams the screen as H.264, and injects touches."""

import asyncio
import itertools
import time
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np

from rollcast.emulators.android.device import scrcpy_wire as wire
from rollcast.emulators.android.device.shell import ShellChannel
from rollcast.emulators.android.virtual.phone import Phone
from rollcast.emulators.android.virtual.terminal import Terminal
from rollcast.emulators.android.virtual.transport import Service, Socket
from rollcast.emulators.android.vision.pictures import resized, size_of
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.records import Array

_X264 = {"preset": "ultrafast", "tune": "zerolatency", "qp": "26"}
_KEY_FRAME_SECONDS = 10


class VideoEncoder:
    def __init__(self, size: tuple[int, int], fps: float) -> None:
        self.size = size
        self._codec = codec = av.CodecContext.create("libx264", "w")
        assert isinstance(codec, av.VideoCodecContext)
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        codec.time_base, codec.gop_size = (
            1 / Fraction(round(fps) or 1),
            int(_KEY_FRAME_SECONDS * fps),
        )
        codec.thread_count, codec.options = 1, dict(_X264)
        codec.flags |= av.codec.context.Flags.global_header  # as Android sends it, on its own
        codec.open()
        self.config = bytes(codec.extradata or b"")
        self._times = itertools.count()

    def encode(self, image: Array) -> "list[av.Packet[Any]]":
        planes: Array = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        frame.pts = next(self._times)
        return self._codec.encode(frame)


class ScrcpyServer:
    def __init__(self, phone: Phone) -> None:
        self._phone = phone
        self._flags = wire.FLAGS.get(int(phone.options.scrcpy.partition(".")[0]), wire.FLAGS[2])
        self._listening: dict[str, list[Service]] = {}
        self._sessions: set[_Session] = set()

    def stall(self) -> None:
        """The streams that are open stay so, and carry no more frames."""
        for session in self._sessions:
            session.is_stalled = True

    def shrink(self) -> None:
        """The streams that are open go on at a smaller size, as after an encoder's error."""
        for session in self._sessions:
            session.max_size = max(self._phone.size) * 3 // 4

    def accept(self, name: str) -> Service | None:
        waiting = self._listening.get(name)
        return waiting.pop(0) if waiting else None

    async def run(self, arguments: list[str], terminal: Terminal) -> int:
        """As the program `app_process`."""
        version, *words = arguments[arguments.index(wire.SERVER_CLASS) + 1 :]
        if version != (own := self._phone.options.scrcpy):
            problem = f"The server version ({own}) does not match the client ({version})"
            await terminal.print(f"[server] ERROR: {problem}", ShellChannel.STDERR)
            return 1
        options = dict(word.split("=", 1) for word in words)
        if options.get("tunnel_forward") != "true" or options.get("audio") != "false":
            raise ValueError
        name = f"scrcpy_{int(options['scid'], 16):08x}" if "scid" in options else "scrcpy"
        fps = min(self._phone.options.fps, float(options.get("max_fps", 0)) or float("inf"))
        session = _Session(self._phone, self._flags, fps, int(options.get("max_size", 0)))
        has_control = options.get("control") != "false"
        services: list[Service] = [session.video, session.control]
        self._listening[name] = services[: 1 + has_control]
        if not has_control:
            session.is_connected.set()
        self._sessions.add(session)
        try:
            await session.ended.wait()
        finally:
            session.ended.set()
            self._sessions.remove(session)
            self._listening.pop(name, None)
        if not self._phone.options.has_encoder:
            problem = "Could not create default video encoder for h264"
            await terminal.print(f"[server] ERROR: {problem}", ShellChannel.STDERR)
        return 0


class _Session:
    def __init__(self, phone: Phone, flags: wire.PacketFlags, fps: float, max_size: int) -> None:
        self.max_size = max_size
        self._phone, self._flags, self._fps = phone, flags, fps
        self._encoder: VideoEncoder | None = None
        self.is_connected, self.ended = asyncio.Event(), asyncio.Event()
        self.is_stalled = False

    async def video(self, socket: Socket) -> None:
        try:
            await first_of(self._stream(socket), self.ended.wait())
        finally:
            self.ended.set()

    async def control(self, socket: Socket) -> None:
        self.is_connected.set()
        while (kind := await socket.read_exactly(1))[0] in (wire.TOUCH_TYPE, wire.KEY_TYPE):
            layout = wire.TOUCH if kind[0] == wire.TOUCH_TYPE else wire.KEY
            _, action, *fields = layout.unpack(kind + await socket.read_exactly(layout.size - 1))
            if layout is wire.TOUCH:
                self._touch(action, *fields[:5])
            elif action == wire.Action.UP:
                self._phone.press_key(fields[0])

    def _touch(self, action: int, pointer: int, x: int, y: int, width: int, height: int) -> None:
        if not (self._encoder and self._encoder.size == (width, height)):
            return
        if action == wire.Action.UP:
            self._phone.lift(pointer)
        else:
            across, down = self._phone.size
            self._phone.touch(pointer, x * across / width, y * down / height)

    async def _stream(self, socket: Socket) -> None:
        await socket.write(b"\0")
        await self.is_connected.wait()
        await socket.write(b"virtual".ljust(wire.NAME_BYTES, b"\0"))
        if not self._phone.options.has_encoder:
            return
        await socket.write(wire.H264)
        due, sent = time.monotonic(), np.zeros(0, np.uint8)
        while not self.is_stalled:
            image = self._fitted(self._phone.screen())
            if not np.array_equal(image, sent):  # a still screen sends nothing
                await socket.write(self._packets(sent := image))
            due = max(due + 1 / self._fps, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
        await self.ended.wait()

    def _fitted(self, image: Array) -> Array:
        scale = min(1, self.max_size / max(size_of(image)) or 1)
        width, height = (round(side * scale) & ~7 for side in size_of(image))
        return resized(image, (width, height))

    def _packets(self, image: Array) -> bytes:
        width, height = size_of(image)
        flags, data = self._flags, b""
        if not (self._encoder and self._encoder.size == (width, height)):
            if flags.session:
                data = wire.SESSION.pack(flags.session >> 32, width, height)
            elif self._encoder is None:
                data = wire.SIZE.pack(width, height)
            self._encoder = VideoEncoder((width, height), self._fps)
            data += wire.PACKET.pack(flags.config, len(self._encoder.config)) + self._encoder.config
        for packet in self._encoder.encode(image):
            stamp = int(time.monotonic() * 1e6) | flags.key_frame * packet.is_keyframe
            data += wire.PACKET.pack(stamp, packet.size) + bytes(packet)
        return data
