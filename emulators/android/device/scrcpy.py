"""Frames from scrcpy's server, as an H.264 stream, and the socket that takes touches."""

import contextlib
import re
import secrets
import threading
import time
from collections import deque
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from rollcast.emulators.android.device import scrcpy_wire as wire
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.capture import LazyImage
from rollcast.emulators.android.device.shell import ShellCommand, ShellResult
from rollcast.emulators.android.device.stream import DeviceError, Stream
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

_LAUNCH = f"CLASSPATH={wire.SERVER_PATH} app_process / {wire.SERVER_CLASS}"
_OPTIONS = (
    "tunnel_forward=true audio=false video_codec=h264 cleanup=false clipboard_autosync=false "
    "log_level=warn max_size=1920"  # encoders fail, or change the size, on larger screens
)
_STARTING_SECONDS, _LAST_WORDS_SECONDS = 15.0, 2.0
_MAX_PACKET_BYTES = 32 << 20
_LOG_BYTES = 16 << 10  # a cause is followed by its stack trace


class NoEncoder(DeviceError):
    """The device cannot make H.264, as some ReDroid images cannot."""


def is_on(adb: Adb) -> bool:
    return adb.run(f"test -s {wire.SERVER_PATH}").code == 0


def put_on(adb: Adb, server: Path) -> None:
    try:
        file = server.expanduser().open("rb")
    except OSError as error:
        raise UserError(f"android.scrcpy_server: cannot read {server}: {error.strerror}.") from None
    with file:
        adb.push(file, wire.SERVER_PATH)


def version_on(adb: Adb) -> str:
    """The server must be told its own version exactly, and names it when told another."""
    result = adb.run(f"{_LAUNCH} 0", _STARTING_SECONDS)
    found = re.search(rb"server version \((\d+)([\w.-]*)\)", result.errors + result.output)
    if not found:
        raise DeviceError(f"{wire.SERVER_PATH} is not scrcpy's server ({result.complaint})")
    version = (found[1] + found[2]).decode()
    if int(found[1]) not in wire.FLAGS:
        raise DeviceError(f"scrcpy's server is version {version}; use one from 2.0 to 4.1")
    return version


class VideoStream:
    """The packets that follow the header, as frames."""

    def __init__(self, video: Stream, flags: wire.PacketFlags) -> None:
        self._video, self._flags = video, flags
        self._decoder = av.CodecContext.create("h264", "r")
        self._decoder.thread_count = 1  # more would hold frames back
        self._converter = VideoReformatter()
        self._converting = threading.Lock()
        self._config = b""
        self._decoded: deque[av.VideoFrame] = deque()

    def next(self) -> LazyImage:
        while not self._decoded:
            self._decode_a_packet()
        frame = self._decoded.popleft()

        def pixels() -> Array:
            with self._converting:  # a dashboard's pictures are made on another thread
                return self._converter.reformat(frame, format="rgb24").to_ndarray()

        return LazyImage((frame.width, frame.height), pixels)

    def _decode_a_packet(self) -> None:
        # A still screen sends nothing, so it is for whoever wants a frame to have a deadline.
        flags, length = wire.PACKET.unpack(self._video.read(wire.PACKET.size, None))
        if flags & self._flags.session:  # the new size is in the stream too
            return
        if length > _MAX_PACKET_BYTES:
            raise DeviceError("scrcpy's stream makes no sense")
        data = bytes(self._video.read(length))
        if flags & self._flags.config:
            self._config = data
            return
        try:
            # Whole packets, and no parser, which would hold a frame back.
            self._decoded.extend(self._decoder.decode(av.Packet(self._config + data)))
        except av.FFmpegError as error:
            raise DeviceError(f"scrcpy's stream cannot be decoded ({error.strerror})") from None
        self._config = b""


class Scrcpy:
    def __init__(self, adb: Adb, max_fps: int) -> None:
        self.version = version_on(adb)
        self._flags = wire.FLAGS[int(self.version.partition(".")[0])]
        self._said = ShellResult(bytearray(), bytearray())

        scid = f"{secrets.randbits(31):08x}"
        with contextlib.ExitStack() as opened:
            server = adb.start(f"{_LAUNCH} {self.version} scid={scid} max_fps={max_fps} {_OPTIONS}")
            opened.callback(server.close)
            self._listener = threading.Thread(target=self._listen_to, args=[server], daemon=True)
            self._listener.start()
            self._video = self._first_socket(adb, f"localabstract:scrcpy_{scid}")
            opened.callback(self._video.close)
            self.control = adb.open(f"localabstract:scrcpy_{scid}")
            opened.callback(self.control.close)
            self._read_header()
            self._frames = VideoStream(self._video, self._flags)
            self._opened = opened.pop_all()

    def next(self) -> LazyImage:
        return self._frames.next()

    def close(self) -> None:
        self._opened.close()

    def _read_header(self) -> None:
        try:
            self._video.read(1 + wire.NAME_BYTES)  # a dummy byte comes first
            if self._video.read(len(wire.H264), _STARTING_SECONDS) != wire.H264:
                raise DeviceError("scrcpy sends no H.264")
            if not self._flags.session:
                self._video.read(wire.SIZE.size)
        except DeviceError as error:
            self._listener.join(_LAST_WORDS_SECONDS)
            if re.search(
                rb"Could not create .*video encoder", self._said.output + self._said.errors
            ):
                raise NoEncoder("it has no H.264 encoder for scrcpy to use") from None
            raise DeviceError(f"{error} ({self._said.complaint})") from None

    def _first_socket(self, adb: Adb, name: str) -> Stream:
        give_up = time.monotonic() + _STARTING_SECONDS
        while self._said.code is None and time.monotonic() < give_up:
            with contextlib.suppress(DeviceError):  # it is not listening yet
                return adb.open(name)
            time.sleep(0.1)
        raise DeviceError(f"scrcpy's server did not start ({self._said.complaint})")

    def _listen_to(self, server: ShellCommand) -> None:
        """It would block once nobody read what it logs."""
        said = self._said
        try:
            while said.code is None:
                server.receive(said, None)
                del said.output[:-_LOG_BYTES], said.errors[:-_LOG_BYTES]
        except DeviceError:
            said.code = -1
