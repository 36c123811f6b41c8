"""Holding and releasing, by scrcpy's control socket or by Android's `input`."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from rollcast.emulators.android.device import display, system
from rollcast.emulators.android.device import scrcpy_wire as wire
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.scrcpy_wire import Action
from rollcast.emulators.android.device.stream import DeviceError, Stream

VideoSize = Callable[[], tuple[int, int]]

Wait = Callable[[float], None]

_MOVE_SECONDS = 1 / 60
_FULL_PRESSURE = 0xFFFF
_MOTIONEVENT_API = 30  # Android 11


@dataclass(frozen=True)
class Stroke:
    """A finger comes down, rests for `hold` seconds, moves for `seconds`, and is lifted."""

    start: Spot
    end: Spot
    hold: float
    seconds: float


class Touch(Protocol):
    fingers: int

    def hold(self, spots: Collection[Spot], seconds: float) -> None:
        """Have exactly these down from now on. The next call is expected in `seconds`."""

    def drag(self, start: Spot, end: Spot) -> None:
        """Move the finger that is down there."""

    def stroke(self, stroke: Stroke, beside: Collection[Spot], wait: Wait) -> None:
        """Returns once it is done. The fingers `beside` it are down throughout, and stay so."""

    def press_key(self, code: int) -> None: ...

    def close(self) -> None: ...


class ScrcpyTouch:
    fingers = 10

    def __init__(self, control: Stream, video_size: VideoSize) -> None:
        self._control = control
        self._video_size = video_size
        self._down: dict[Spot, int] = {}  # and the pointer's id
        self._size = video_size()
        self._used = 0  # pointers

    def hold(self, spots: Collection[Spot], seconds: float) -> None:
        if (size := self._video_size()) != self._size:
            # Android has dropped whatever was sent while the size was changing.
            self._size, self._down = size, {}
            for pointer in range(self._used):
                self._send(Action.UP, pointer, (0, 0))
        for spot in self._down.keys() - spots:
            self._send(Action.UP, self._down.pop(spot), spot)
        for spot in spots:
            if spot not in self._down:
                self._down[spot] = min(set(range(self.fingers)).difference(self._down.values()))
                self._used = max(self._used, len(self._down))
                self._send(Action.DOWN, self._down[spot], spot)

    def drag(self, start: Spot, end: Spot) -> None:
        if start in self._down and end not in self._down:
            self._down[end] = self._down.pop(start)
            self._send(Action.MOVE, self._down[end], end)

    def stroke(self, stroke: Stroke, beside: Collection[Spot], wait: Wait) -> None:
        _move_by_move(self, stroke, beside, wait)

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
        self._sides = sorted(display.natural_size(adb))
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

    def stroke(self, stroke: Stroke, beside: Collection[Spot], wait: Wait) -> None:
        """As one command where it can be, since each takes too long for a fling."""
        is_a_drag = stroke.hold and stroke.start != stroke.end
        if is_a_drag and self._can_hold:
            _move_by_move(self, stroke, (), wait)
            return
        self.hold((), 0)
        seconds = stroke.hold + stroke.seconds
        ends = f"{self._at(stroke.start)} {self._at(stroke.end)}"
        self._input(
            f"{'draganddrop' if is_a_drag else 'swipe'} {ends} {int(1e3 * seconds)}", seconds
        )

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


def _move_by_move(touch: Touch, stroke: Stroke, beside: Collection[Spot], wait: Wait) -> None:
    (u, v), (to_u, to_v), at = stroke.start, stroke.end, stroke.start
    touch.hold([*beside, at], stroke.hold)
    wait(stroke.hold)
    began, share = time.monotonic(), 0.0
    while share < 1:
        wait(_MOVE_SECONDS)
        share = min(1, (time.monotonic() - began) / (stroke.seconds or _MOVE_SECONDS))
        before, at = at, (u + share * (to_u - u), v + share * (to_v - v))
        touch.drag(before, at)
    touch.hold(beside, 0)


def _pixel(spot: Spot, width: int, height: int) -> tuple[int, int]:
    return min(int(spot[0] * width), width - 1), min(int(spot[1] * height), height - 1)


def lift_stray_finger(adb: Adb) -> None:
    """One that a killed process, or a broken connection, has left down."""
    if system.api_level(adb) >= _MOTIONEVENT_API:
        adb.run("input motionevent UP 0 0")
