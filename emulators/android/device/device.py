"""A connected device: its newest frame, and its touch screen."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

import cv2

from rollcast.emulators.android.device import scrcpy, system
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.capture import Capture, Frame, FrameSource
from rollcast.emulators.android.device.screencap import Screencap, screenshot
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.device.touch import InputTouch, ScrcpyTouch, Touch
from rollcast.emulators.android.vision.pictures import resized
from rollcast.shared.config.android import AndroidSettings

_FIRST_FRAME_SECONDS = 15.0
_SILENT_SECONDS = 2.0  # from scrcpy, before its last frame is checked against the screen
_SAME_PICTURE = 6  # the mean difference of their pixels
_POLL_SECONDS = 0.1


class Device:
    touch: Touch

    def __init__(self, adb: Adb, settings: AndroidSettings, period: float) -> None:
        self.adb = adb
        self._seen = 0
        self._checked = 0.0
        self.why_not_scrcpy = ""  # where it was tried, and could not be used
        adb.connect()
        if not system.has_booted(adb):
            raise DeviceError("it is still booting")
        self.method = _method(adb, settings)
        with contextlib.ExitStack() as opened:
            source = self._open_source(settings, period)
            self.capture = Capture(source)
            opened.callback(self.capture.close)
            if not self.capture.wait(0, _FIRST_FRAME_SECONDS):
                raise DeviceError("it sends no frame")
            # Nothing may point back here, or a closed device's decoder waits for a full collection.
            if isinstance(source, scrcpy.Scrcpy) and settings.touch != "input":
                self.touch = ScrcpyTouch(source.control, self.capture.size)
            else:
                self.touch = InputTouch(adb, self.capture.size)
            opened.callback(self.touch.close)
            opened.callback(self.release)
            self._opened = opened.pop_all()

    def frame(self, still: float = 1.0, check: Callable[[], None] = lambda: None) -> Frame:
        """The newest, once it is one not yet given. `check` may raise to end the wait.

        scrcpy sends nothing while the screen stands still, so it gets only `still` seconds.
        """
        started = time.monotonic()
        while not self.capture.wait(self._seen, min(still, _POLL_SECONDS)):
            check()
            if self.method == "scrcpy" and time.monotonic() - started >= still:
                self._require_live_stream()
                break
        frame = self.capture.newest
        assert frame
        self._seen = frame.number
        return frame

    def release(self) -> None:
        with contextlib.suppress(DeviceError):
            self.touch.hold((), 0)

    def close(self) -> None:
        self._opened.close()

    def _open_source(self, settings: AndroidSettings, period: float) -> FrameSource:
        if self.method == "scrcpy":
            try:
                return scrcpy.Scrcpy(self.adb, max_fps=min(60, max(15, round(2 / period))))
            except scrcpy.NoEncoder as error:
                if "scrcpy" in (settings.capture, settings.touch):
                    raise
                self.method, self.why_not_scrcpy = "raw", str(error)
        return Screencap(self.adb, as_png=self.method == "png")

    def _require_live_stream(self) -> None:
        last = self.capture.newest
        if last and time.monotonic() - max(last.arrived, self._checked) > _SILENT_SECONDS:
            sent, real = (resized(each, (64, 64)) for each in (last.image, screenshot(self.adb)))
            is_stale = cv2.absdiff(sent, real).mean() > _SAME_PICTURE
            if is_stale and not self.capture.wait(last.number, _SILENT_SECONDS):
                raise DeviceError("scrcpy's stream has stalled")
            self._checked = time.monotonic()


def _method(adb: Adb, settings: AndroidSettings) -> str:
    if settings.capture in ("raw", "png"):
        return settings.capture
    if settings.scrcpy_server:
        scrcpy.put_on(adb, Path(settings.scrcpy_server))
    if scrcpy.is_on(adb):
        return "scrcpy"
    if "scrcpy" in (settings.capture, settings.touch):
        raise DeviceError("scrcpy's server is not on it. Set android.scrcpy_server to that file")
    return "raw"
