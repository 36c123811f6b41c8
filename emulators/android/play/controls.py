"""Controls for one device: reading the screen, tapping, and waits that can be interrupted."""

import threading
import time
from collections.abc import Callable

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.touch import Stroke
from rollcast.emulators.android.game.profile import KEY_PREFIX, KEYS
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.vision.screen_reader import ScreenReader, View

TAP_SECONDS = 0.1  # games often miss a shorter one
_STILL_SECONDS = 0.25  # without a frame, after which the screen is taken to be as it was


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
        self.is_passive = False  # while the fingers on the screen are a person's
        self.before_look: Callable[[], None] | None = None
        self.last_view: View | None = None
        self.last_read: tuple[View, dict[str, Reading]] | None = None

    def look(self) -> View:
        if self.before_look:
            self.before_look()
        asked = time.monotonic()
        play = self.profile.play
        # A game that may stand still must not wait long for a frame that scrcpy will never send.
        frame = self.device.frame(
            _STILL_SECONDS if play.frozen_after else play.period / 2, self.wait
        )
        self.frame_arrived, self.frame_waited = frame.arrived, time.monotonic() - asked
        self.last_view = self.screen_reader.view(frame.image)
        return self.last_view

    def read(self, view: View) -> dict[str, Reading]:
        self.last_read = view, self.screen_reader.readings(view)
        return self.last_read[1]

    def let_go(self) -> None:
        if not self.is_passive:
            self.device.touch.hold((), 0)

    def hold(self, names: tuple[str, ...], seconds: float) -> bool:
        """Hold those buttons, and make any gesture among them. Returns whether there was one."""
        self.wait()
        profile, touch = self.profile, self.device.touch
        spots = [profile.spot(name) for name in names if name in profile.buttons]
        gesture = next((profile.gestures[n] for n in names if n in profile.gestures), None)
        if gesture is None:
            touch.hold(spots, seconds)
            return False
        start, end = profile.share(gesture.start), profile.share(gesture.end or gesture.start)
        moving = gesture.seconds if gesture.end else 0
        touch.stroke(Stroke(start, end, gesture.hold, moving), spots, self.wait)
        return True

    def tap(self, name: str) -> None:
        if name.startswith(KEY_PREFIX):
            self.wait()
            self.device.touch.press_key(KEYS[name.removeprefix(KEY_PREFIX)])
        elif not self.hold((name,), TAP_SECONDS):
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
