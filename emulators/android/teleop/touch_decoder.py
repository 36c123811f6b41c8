"""Watches a person play on a device, and tells which action each moment's fingers come to."""

import itertools
import math
import threading
from collections.abc import Collection

from rollcast.emulators.android.device import getevent
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.shell import ShellResult
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.profile import GameProfile

_REACH = 0.15  # of the screen's longer side, from a button


def action_of(profile: GameProfile, spots: Collection[Spot]) -> int:
    """The one whose buttons are most nearly those that are held."""
    (width, height), held = profile.size, set()
    buttons = {name: profile.buttons[name] for own in profile.actions.values() for name in own}
    for u, v in spots:
        away = {name: math.dist(at, (u * width, v * height)) for name, at in buttons.items()}
        near = [name for name in away if away[name] <= _REACH * max(width, height)]
        held.update(sorted(near, key=away.__getitem__)[:1])
    mismatches = [len(held.symmetric_difference(own)) for own in profile.actions.values()]
    return mismatches.index(min(mismatches))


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

    def spots(self, rotation: int) -> list[Spot]:
        if self._failure:
            raise self._failure
        return [spot for fingers in self._fingers for spot in fingers.spots(rotation)]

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
