"""Puts the fingers of a person who is elsewhere on a device, from a thread of its own."""

import threading
import time
from collections import deque

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.profile import KEYS
from rollcast.emulators.android.play.controls import TAP_SECONDS
from rollcast.shared.protocol.previews import EnvCommand

_POLL_SECONDS = 0.01


class RemoteTouch:
    def __init__(self, device: Device, commands: deque[EnvCommand]) -> None:
        self.device, self._commands = device, commands
        self._fingers: dict[str, Spot] = {}
        self._renewed = self._pressed = 0.0
        self._failure: DeviceError | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def spots(self) -> list[Spot]:
        """Raises DeviceError if the device no longer takes them."""
        if self._failure:
            raise self._failure
        return list(self._fingers.values())

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self.device.release()

    def _follow(self) -> None:
        try:
            while not self._closed.wait(0 if self._commands else _POLL_SECONDS):
                if self._commands:
                    self._execute(self._commands.popleft())
                elif self._fingers and time.monotonic() > self._renewed + TAP_SECONDS:
                    self._hold()  # an old Android keeps nothing down
        except DeviceError as error:
            self._failure = error

    def _execute(self, command: EnvCommand) -> None:
        touch, (width, height) = self.device.touch, self.device.capture.size()
        if command.verb == "back":
            touch.press_key(KEYS["back"])
            return
        is_aimed = command.is_wide == (width >= height)
        fingers = dict(list(command.fingers.items())[: touch.fingers]) if is_aimed else {}
        is_overtaken = self._commands and self._commands[0].fingers.keys() == fingers.keys()
        if is_overtaken and fingers.keys() == self._fingers.keys():
            return  # a slow device must not fall behind a drag
        for name in fingers.keys() & self._fingers.keys():
            if fingers[name] != self._fingers[name]:
                touch.drag(self._fingers[name], fingers[name])
        if self._fingers.keys() - fingers.keys():  # a network may bring down and up together
            time.sleep(max(0, self._pressed + TAP_SECONDS - time.monotonic()))
        if fingers.keys() - self._fingers.keys():
            self._pressed = time.monotonic()
        self._fingers = fingers
        self._hold()

    def _hold(self) -> None:
        self._renewed = time.monotonic()
        self.device.touch.hold(list(self._fingers.values()), TAP_SECONDS)
