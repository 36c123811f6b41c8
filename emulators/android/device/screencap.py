"""Frames by Android's `screencap`: slow, but on every device."""

import contextlib
import struct
import threading

import cv2
import numpy as np

from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.capture import LazyImage
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.vision.pictures import decode, size_of
from rollcast.shared.records import Array

_HEADER = struct.Struct("<III")  # width, height, format; newer Android adds a colour space
# For each format, its bytes to a pixel and how it becomes RGB. OpenCV names 565 from the low bits.
_FORMATS = {
    1: (4, cv2.COLOR_RGBA2RGB),
    2: (4, cv2.COLOR_RGBA2RGB),
    3: (3, None),
    4: (2, cv2.COLOR_BGR5652RGB),
    5: (4, cv2.COLOR_BGRA2RGB),
}
_PNG = b"\x89PNG\r\n\x1a\n"
_MAX_WARNING_BYTES = 1024  # a device with several displays prints one first
_FRAMES_A_CONNECTION = 1_000  # long sessions leak on the device
_TRIES = 3  # a failed capture writes nothing
_SECONDS = 10.0


def from_raw(data: bytes | bytearray) -> Array | None:
    head = data[:_MAX_WARNING_BYTES]
    starts = [0, *(index + 1 for index, byte in enumerate(head) if byte == ord("\n"))]
    for start in (each for each in starts if each + _HEADER.size <= len(data)):
        width, height, kind = _HEADER.unpack_from(data, start)
        depth, conversion = _FORMATS.get(kind, (0, None))
        size = width * height * depth
        if size and len(data) - start - size in (12, 16):
            pixels = np.frombuffer(data, np.uint8)[-size:].reshape(height, width, depth)
            return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    return None


def from_png(data: bytes | bytearray) -> Array | None:
    start = data.find(_PNG, 0, _MAX_WARNING_BYTES)
    return None if start < 0 else decode(np.frombuffer(data, np.uint8)[start:])


def screenshot(adb: Adb) -> Array:
    with contextlib.closing(Screencap(adb, as_png=False)) as screencap:
        return screencap.take()


class Screencap:
    def __init__(self, adb: Adb, *, as_png: bool) -> None:
        self._adb = adb
        self._line, self._parse = ("screencap -p", from_png) if as_png else ("screencap", from_raw)
        self._shell = adb.shell()
        self._taken = 0
        self._closed = threading.Event()

    def next(self) -> LazyImage:
        image = self.take()
        return LazyImage(size_of(image), lambda: image)

    def take(self) -> Array:
        self._taken += 1
        if self._taken % _FRAMES_A_CONNECTION == 0:
            self._shell.close()
            self._shell = self._adb.shell()
            if self._closed.is_set():
                self._shell.close()
        for _ in range(_TRIES):
            result = self._shell.run(self._line, _SECONDS)
            if (image := self._parse(result.output)) is not None:
                return image
        result.output.clear()
        raise DeviceError(f"`{self._line}` gave no picture ({result.complaint})")

    def close(self) -> None:
        self._closed.set()
        self._shell.close()
