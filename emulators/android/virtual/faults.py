"""The program `fault KIND [SECONDS]`, by which a virtual device is told to misbehave."""

import asyncio
import math
import time
from collections.abc import Callable

from rollcast.emulators.android.device.shell import ShellChannel
from rollcast.emulators.android.virtual.phone import Phone
from rollcast.emulators.android.virtual.scrcpy_server import ScrcpyServer
from rollcast.emulators.android.virtual.terminal import Terminal

KINDS = ("lag", "hang", "drop", "offline", "stall", "shrink", "freeze", "quit", "verify", "dialog")

_DEFAULT_SECONDS = 10.0
_LAG_SECONDS = 0.25  # for each packet
_NOTICE_SECONDS = 0.3  # so that the command itself can still be answered


class Faults:
    def __init__(self, phone: Phone, drop: Callable[[], None], scrcpy: ScrcpyServer) -> None:
        self._phone = phone
        self._drop, self._scrcpy = drop, scrcpy
        self._until = {"lag": 0.0, "hang": 0.0, "offline": 0.0}

    async def delay(self) -> None:
        """A device that accepts a connection and says nothing is what adb calls offline."""
        while time.monotonic() < max(self._until["hang"], self._until["offline"]):
            await asyncio.sleep(0.05)
        if time.monotonic() < self._until["lag"]:
            await asyncio.sleep(_LAG_SECONDS)

    async def run(self, arguments: list[str], terminal: Terminal) -> int:
        if not arguments or arguments[0] not in KINDS:
            await terminal.print(f"usage: fault {'|'.join(KINDS)} [SECONDS]", ShellChannel.STDERR)
            return 2
        kind, *rest = arguments
        seconds = float(rest[0]) if rest else math.inf if kind == "verify" else _DEFAULT_SECONDS
        asyncio.get_running_loop().call_later(_NOTICE_SECONDS, self._begin, kind, seconds)
        return 0

    def _begin(self, kind: str, seconds: float) -> None:
        if kind in self._until:
            self._until[kind] = time.monotonic() + seconds
        if kind in ("drop", "offline"):
            self._drop()
        elif kind == "stall":
            self._scrcpy.stall()
        elif kind == "shrink":
            self._scrcpy.shrink()
        elif kind == "freeze":
            self._phone.freeze()
        elif kind == "quit":
            self._phone.stop()
        elif kind == "verify":
            self._phone.ask_for_a_person(seconds)
        elif kind == "dialog":
            self._phone.show_dialog(seconds)
