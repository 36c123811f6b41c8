"""Keeps a device's newest frame, whichever way its frames come."""

import functools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.shared.records import Array


@dataclass(frozen=True)
class LazyImage:
    size: tuple[int, int]  # width, height
    pixels: Callable[[], Array]  # RGB; many frames are never looked at, so this is put off


@dataclass(frozen=True)
class Frame:
    picture: LazyImage
    number: int  # from 1
    arrived: float

    @functools.cached_property
    def image(self) -> Array:
        return self.picture.pixels()


class FrameSource(Protocol):
    def next(self) -> LazyImage:
        """Wait for the next one. Raises DeviceError."""

    def close(self) -> None:
        """This also ends a `next` on another thread."""


class Capture:
    """A thread takes frames as they come, so that none is ever queued."""

    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self._changed = threading.Condition()
        self._failure: DeviceError | None = None
        self.newest: Frame | None = None
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def count(self) -> int:
        return self.newest.number if self.newest else 0

    def size(self) -> tuple[int, int]:
        assert self.newest
        return self.newest.picture.size

    def wait(self, after: int, seconds: float) -> bool:
        """Whether a frame later than that one has come in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._failure or self.count > after, seconds)
            if self._failure:
                raise DeviceError(str(self._failure))
            return self.count > after

    def close(self) -> None:
        self._source.close()

    def _follow(self) -> None:
        try:
            while True:
                picture = self._source.next()
                with self._changed:
                    self.newest = Frame(picture, self.count + 1, time.monotonic())
                    self._changed.notify_all()
        except Exception as error:
            with self._changed:
                is_known = isinstance(error, DeviceError)
                self._failure = DeviceError(str(error) if is_known else f"capture raised {error!r}")
                self._changed.notify_all()
