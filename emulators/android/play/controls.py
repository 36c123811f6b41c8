"""Controls for one device: reading the screen, tapping, and waits that can be interrupted."""

import threading
import time

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.game.profile import KEY_PREFIX, KEYS
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.vision.screen_reader import ScreenReader, View

TAP_SECONDS = 0.1  # games often miss a shorter one


class Interrupted(Exception):
    """Whatever was being done is no longer wanted."""


class Waiter:
    """Sleeps, and raises Interrupted once another thread has called `interrupt`."""

    def __init__(self) -> None:
        self._interrupted = threading.Event()
        self.interrupt, self.renew = self._interrupted.set, self._interrupted.clear

    def wait(self, seconds: float = 0) -> None:
        if self._interrupted.wait(max(0, seconds)):
            raise Interrupted


class DeviceControls:
    def __init__(self, device: Device, screen_reader: ScreenReader, waiter: Waiter) -> None:
        self.device, self.screen_reader, self.profile = device, screen_reader, screen_reader.profile
        self.wait = waiter.wait
        self.frame_arrived = self.frame_waited = 0.0
        self.last_view: View | None = None
        self.last_read: tuple[View, dict[str, Reading]] | None = None

    def look(self) -> View:
        asked = time.monotonic()
        play = self.profile.play
        # A game that may stand still must not wait long for a frame that scrcpy will never send.
        frame = self.device.frame(1.0 if play.frozen_after else play.period / 2, self.wait)
        self.frame_arrived, self.frame_waited = frame.arrived, time.monotonic() - asked
        self.last_view = self.screen_reader.view(frame.image)
        return self.last_view

    def read(self, view: View) -> dict[str, Reading]:
        self.last_read = view, self.screen_reader.readings(view)
        return self.last_read[1]

    def let_go(self) -> None:
        self.device.touch.hold((), 0)

    def hold(self, buttons: tuple[str, ...], seconds: float) -> None:
        self.wait()
        self.device.touch.hold([self.profile.spot(button) for button in buttons], seconds)

    def tap(self, name: str) -> None:
        if name.startswith(KEY_PREFIX):
            self.wait()
            self.device.touch.press_key(KEYS[name.removeprefix(KEY_PREFIX)])
            return
        self.hold((name,), TAP_SECONDS)
        self.wait(TAP_SECONDS)
        self.let_go()

    def has_quit(self, view: View) -> bool:
        """Whether the game has exited. Another app over a running game may need a person."""
        if not system.is_running(self.device.adb, self.profile.package):
            return True
        is_at_home = system.is_at_home(self.device.adb)
        return view.is_turned if is_at_home is None else is_at_home

    def restart_game(self) -> None:
        system.restart(self.device.adb, self.profile.package, self.profile.activity)
