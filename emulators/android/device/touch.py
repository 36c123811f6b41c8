"""Holding and releasing, by scrcpy's control socket or by Android's `input`."""

from collections.abc import Callable, Collection
from typing import Protocol

from rollcast.emulators.android.device import scrcpy_wire as wire
from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.scrcpy_wire import Action
from rollcast.emulators.android.device.stream import DeviceError, Stream

VideoSize = Callable[[], tuple[int, int]]

_FULL_PRESSURE = 0xFFFF
_MOTIONEVENT_API = 30  # Android 11


class Touch(Protocol):
    fingers: int

    def hold(self, spots: Collection[Spot], seconds: float) -> None:
        """Have exactly these down from now on. The next call is expected in `seconds`."""

    def drag(self, start: Spot, end: Spot) -> None:
        """Move the finger that is down there."""

    def press_key(self, code: int) -> None: ...

    def close(self) -> None: ...


class ScrcpyTouch:
    fingers = 10

    def __init__(self, control: Stream, video_size: VideoSize) -> None:
        self._control = control
        self._video_size = video_size
        self._down: dict[Spot, int] = {}  # and the pointer's id

    def hold(self, spots: Collection[Spot], seconds: float) -> None:
        for spot in self._down.keys() - spots:
            self._send(Action.UP, self._down.pop(spot), spot)
        for spot in spots:
            if spot not in self._down:
                self._down[spot] = min(set(range(self.fingers)).difference(self._down.values()))
                self._send(Action.DOWN, self._down[spot], spot)

    def drag(self, start: Spot, end: Spot) -> None:
        if start in self._down and end not in self._down:
            self._down[end] = self._down.pop(start)
            self._send(Action.MOVE, self._down[end], end)

    def press_key(self, code: int) -> None:
        for action in (Action.DOWN, Action.UP):
            self._control.write(wire.KEY.pack(wire.KEY_TYPE, action, code, 0, 0))

    def close(self) -> None:
        pass

    def _send(self, action: Action, pointer: int, spot: Spot) -> None:
        width, height = self._video_size()  # with any other, the touch is dropped in silence
        place = (*_pixel(spot, width, height), width, height)
        pressure = 0 if action == Action.UP else _FULL_PRESSURE
        self._control.write(
            wire.TOUCH.pack(wire.TOUCH_TYPE, action, pointer, *place, pressure, 0, 0)
        )


class InputTouch:
    """Before Android 11 nothing can be left down, so a hold is a swipe that goes nowhere."""

    fingers = 1

    def __init__(self, adb: Adb, video_size: VideoSize) -> None:
        self._video_size = video_size
        self._sides = sorted(system.natural_size(adb))
        self._can_hold = system.api_level(adb) >= _MOTIONEVENT_API
        self._shell = adb.shell()
        self._down: Spot | None = None

    def hold(self, spots: Collection[Spot], seconds: float) -> None:
        spot = next(iter(spots), None)
        if not self._can_hold:
            if spot:
                self._input(
                    f"swipe {self._at(spot)} {self._at(spot)} {int(1e3 * seconds)}", seconds
                )
        elif spot != self._down:
            lifted, self._down = self._down, spot
            for action, where in (("UP", lifted), ("DOWN", spot)):
                if where:
                    self._input(f"motionevent {action} {self._at(where)}")

    def drag(self, start: Spot, end: Spot) -> None:
        if self._down == start:
            self._down = end
            self._input(f"motionevent MOVE {self._at(end)}")

    def press_key(self, code: int) -> None:
        self._input(f"keyevent {code}")

    def close(self) -> None:
        self._shell.close()

    def _at(self, spot: Spot) -> str:
        """The video may be smaller than the screen, but is turned the same way."""
        across, down = self._video_size()
        width, height = self._sides if across < down else self._sides[::-1]
        return "{} {}".format(*_pixel(spot, width, height))

    def _input(self, arguments: str, seconds: float = 0) -> None:
        result = self._shell.run(f"input {arguments}", seconds + 5)
        if result.code:
            raise DeviceError(f"`input {arguments}` failed: {result.complaint}")


def _pixel(spot: Spot, width: int, height: int) -> tuple[int, int]:
    return min(int(spot[0] * width), width - 1), min(int(spot[1] * height), height - 1)


def lift_stray_finger(adb: Adb) -> None:
    """One that a killed process, or a broken connection, has left down."""
    if system.api_level(adb) >= _MOTIONEVENT_API:
        adb.run("input motionevent UP 0 0")
