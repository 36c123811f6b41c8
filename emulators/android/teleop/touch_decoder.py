"""Follows the fingers of a person who plays on the device itself."""

import itertools
import threading

from rollcast.emulators.android.device import getevent
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.display import Viewport
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.shell import ShellResult
from rollcast.emulators.android.device.stream import DeviceError


class TouchDecoder:
    def __init__(self, adb: Adb) -> None:
        screens = getevent.touch_screens(adb.run("getevent -p").text)
        if not screens:
            raise DeviceError(
                "it has no touch screen for getevent to watch, as ReDroid has not. "
                "Record with `rollcast dashboard --devices` instead"
            )
        self._fingers = [getevent.Fingers(screen) for screen in screens]
        self._command = adb.start("getevent -t", on_terminal=True)  # or it may buffer its lines
        self._failure: DeviceError | None = None
        self.close = self._command.close
        threading.Thread(target=self._follow, daemon=True).start()

    def spots(self, viewport: Viewport) -> list[Spot]:
        if self._failure:
            raise self._failure
        return [viewport.spot(spot) for fingers in self._fingers for spot in fingers.spots()]

    def _follow(self) -> None:
        said = ShellResult(bytearray(), bytearray())
        try:
            while said.code is None:
                self._command.receive(said, None)
                *lines, said.output = said.output.split(b"\n")
                for line, fingers in itertools.product(lines, self._fingers):
                    fingers.feed(line.decode(errors="replace"))
            self._failure = DeviceError(f"getevent has ended ({said.complaint})")
        except DeviceError as error:
            self._failure = error
