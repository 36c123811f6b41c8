"""Android's commands for the screen: `screencap`, `input` and `getevent`."""

import asyncio
import struct
import time

import cv2

from rollcast.emulators.android.device import getevent
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.virtual.phone import Phone
from rollcast.emulators.android.virtual.shell import Program
from rollcast.emulators.android.virtual.terminal import Terminal
from rollcast.emulators.android.vision.pictures import as_png, size_of

_RGBA, _SRGB = 1, 1
_COLOUR_SPACE_API, _MOTIONEVENT_API = 28, 30
_INPUT_POINTER = -1
_KEY_NAMES = {"BACK": "4", "KEYCODE_BACK": "4"}

_TOUCH_SCREEN = "/dev/input/event1"
_AXIS_MAX = 32_767
_BANNER = f'add device 1: {_TOUCH_SCREEN}\n  name:     "virtual touch screen"'
_AXES = "\n".join(
    f"    ABS (0003): {code:04x}  : value 0, min 0, max {_AXIS_MAX}, fuzz 0, flat 0, resolution 0"
    for _, code in (getevent.X, getevent.Y)
)


class ScreenPrograms:
    def __init__(self, phone: Phone) -> None:
        self._phone = phone

    def table(self) -> dict[str, Program]:
        return {"screencap": self._screencap, "input": self._input, "getevent": self._getevent}

    async def _screencap(self, arguments: list[str], terminal: Terminal) -> None:
        """The picture is of when it was asked for, and so is old by the time that it arrives."""
        options, asked = self._phone.options, time.monotonic()
        image = self._phone.screen()
        if "-p" in arguments:
            data = as_png(image)
        else:
            header = [*size_of(image), _RGBA] + [_SRGB] * (options.api_level >= _COLOUR_SPACE_API)
            pixels = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
            data = struct.pack(f"<{len(header)}I", *header) + pixels.tobytes()
        await asyncio.sleep(asked + options.screencap_seconds - time.monotonic())
        await terminal.write(data)

    async def _input(self, arguments: list[str], terminal: Terminal) -> None:
        phone = self._phone
        can_hold = phone.options.api_level >= _MOTIONEVENT_API
        match arguments[arguments[0] == "touchscreen" :]:
            case ["motionevent", "DOWN" | "MOVE", x, y] if can_hold:
                phone.touch(_INPUT_POINTER, _pixel(x), _pixel(y))
            case ["motionevent", "UP", _, _] if can_hold:
                phone.lift()
            case ["tap", x, y]:
                phone.touch(_INPUT_POINTER, _pixel(x), _pixel(y))
                phone.lift()
            case ["swipe" | "draganddrop", x, y, to_x, to_y, *milliseconds]:
                seconds = int(milliseconds[0]) / 1e3 if milliseconds else 0.3
                phone.touch(_INPUT_POINTER, _pixel(x), _pixel(y))
                try:
                    await asyncio.sleep(seconds)
                    phone.touch(_INPUT_POINTER, _pixel(to_x), _pixel(to_y))
                finally:
                    phone.lift()
            case ["keyevent", key]:
                phone.press_key(int(_KEY_NAMES.get(key, key)))
            case _:
                raise ValueError

    async def _getevent(self, arguments: list[str], terminal: Terminal) -> None:
        """In protocol B. Unlike Android, it reports the touches of `input` and scrcpy too."""
        flags = "".join(word for word in arguments if word.startswith("-"))
        if "p" in flags:
            await terminal.print(f"{_BANNER}\n  events:\n{_AXES}")
            return
        is_named = _TOUCH_SCREEN in arguments
        lines: asyncio.Queue[str] = asyncio.Queue()

        def report(pointer: int, spot: Spot | None) -> None:
            prefix = f"[{time.monotonic():15.6f}] " * ("t" in flags)
            prefix += f"{_TOUCH_SCREEN}: " * (not is_named)
            events = self._events(pointer % 10, spot)
            lines.put_nowait("\n".join(f"{prefix}{k:04x} {c:04x} {v:08x}" for (k, c), v in events))

        self._phone.watchers.add(report)
        try:
            if not is_named:
                await terminal.print(_BANNER)
            while True:
                await terminal.print(await lines.get())
        finally:
            self._phone.watchers.remove(report)

    def _events(self, slot: int, spot: Spot | None) -> list[tuple[tuple[int, int], int]]:
        events = [(getevent.SLOT, slot), (getevent.TRACKING_ID, slot if spot else getevent.LIFTED)]
        if spot:
            (left, top, right, bottom), (width, height) = self._phone.letterbox, self._phone.panel
            u = (left + spot[0] * (right - left)) / width
            v = (top + spot[1] * (bottom - top)) / height
            upright = (1 - v, u) if self._phone.rotation else (u, v)
            x, y = (round(min(1, max(0, share)) * _AXIS_MAX) for share in upright)
            events += [(getevent.X, x), (getevent.Y, y)]
        return [*events, (getevent.REPORT, 0)]


def _pixel(word: str) -> int:
    return int(float(word))
