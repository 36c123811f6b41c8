"""Keeps one device fit to play: connects, navigates, recovers, and parks it when nothing helps."""

import contextlib
import logging
import time

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.device.touch import lift_stray_finger
from rollcast.emulators.android.fleet import Fleet
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Waiter
from rollcast.emulators.android.play.episode import KeepFrame
from rollcast.emulators.android.play.navigator import Navigator, NeedsPerson
from rollcast.emulators.android.play.overlays import COVERED
from rollcast.emulators.android.play.recovery import Escalation, Remedy
from rollcast.emulators.android.play.timing import FreezeDetector
from rollcast.emulators.android.vision.screen_reader import View
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.protocol.status import MAX_REASON, DeviceStatus
from rollcast.shared.records import printable
from rollcast.shared.telemetry.events import event

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 20.0
BOOT_SECONDS = 180.0
PARKED_SECONDS = 10.0  # between tries of a device that nothing has helped
_RETRY_SECONDS = 1.0
_MAX_LAUNCHES = 5


class DeviceSupervisor:
    """Its methods are called on the device's own thread, and raise Interrupted when told to."""

    def __init__(
        self,
        status: DeviceStatus,
        game: Game,
        settings: AndroidSettings,
        fleet: Fleet,
        waiter: Waiter,
        keep_frame: KeepFrame,
    ) -> None:
        self._status, self._game, self._settings = status, game, settings
        self._fleet, self._waiter, self._keep_frame = fleet, waiter, keep_frame
        self._escalation = Escalation(can_restart_device=fleet.can_restart)
        self._remedy: Remedy | None = None
        self._awaits_person = status.parked is not None  # as its last holder found it
        # Only that holder knew what the dialog looks like.
        self._may_be_covered = COVERED in (status.parked or "")
        self._parked_on: NeedsPerson | None = None
        self._booting_until = 0.0
        self._launches = 0  # since it last worked
        self._at: tuple[DeviceControls, Navigator] | None = None
        self._earlier_frames = 0

    @property
    def frames(self) -> int:
        at = self._at
        return self._earlier_frames + (at[0].device.capture.count if at else 0)

    @property
    def controls(self) -> DeviceControls | None:
        """The controls, if the device is connected. Any thread may read this."""
        at = self._at
        return at[0] if at else None

    def for_a_person(self) -> Device:
        """The device, for a person to control. Any pending recovery is left to them."""
        self._remedy, self._may_be_covered = None, False
        return self._connected()[0].device

    def restart(self, *, is_whole_device: bool) -> None:
        """Restart because a person asked. This also unparks the device."""
        self.worked()
        self._awaits_person = False
        self._unpark()
        if is_whole_device:
            self.close()
        can_restart = is_whole_device and self._fleet.can_restart
        self._remedy = "restart the device" if can_restart else "restart the game"
        self._apply_remedy()

    def to_play(self, *, is_ending: bool) -> tuple[DeviceControls, View]:
        """Bring the game to the start of an episode, however long that takes."""
        while True:
            try:
                self._apply_remedy()
                controls, navigator = self._connected()
                if self._awaits_person:
                    self._watch(controls)
                self._status.activity = "navigating"
                view = navigator.to_play(is_ending=is_ending)
            except (DeviceError, NeedsPerson) as trouble:
                self.note(trouble)
                is_ending = False
            else:
                self._unpark()
                return controls, view

    def note(self, trouble: DeviceError | NeedsPerson) -> None:
        """Record a failure. The next `to_play` tries to recover from it."""
        self.release()
        if isinstance(trouble, NeedsPerson):
            self._awaits_person, self._parked_on = True, trouble
            self._keep_frame("parked", trouble.view.image)
            self._park(f"it shows {trouble}")
            return
        if self._at and (view := self._at[0].last_view) and not self._awaits_person:
            self._keep_frame("failed", view.image)
        self.close()
        if self._awaits_person:  # a restart would be a way round that screen
            self._remedy = "park"
            return
        self._remedy = self._escalation.failed()
        if self._remedy == "park":
            self._park(str(trouble))
        else:
            log.warning(
                "%s: %s. Trying to %s.",
                self._status.name,
                str(trouble),
                self._remedy,
                extra=event("restart"),
            )

    def worked(self) -> None:
        self._escalation.worked()
        self._launches = 0

    def release(self) -> None:
        if self._at:
            self._at[0].device.release()

    def close(self) -> None:
        if at := self._at:
            self._earlier_frames, self._at = self.frames, None
            at[0].device.close()

    def _apply_remedy(self) -> None:
        """Try the pending recovery. If it is interrupted, it stays pending."""
        if self._remedy is None:
            return
        self._status.activity = "recovering"
        if self._remedy == "park":
            self._waiter.wait(PARKED_SECONDS)
        elif self._remedy == "restart the device":
            self._status.restarts += 1
            self._fleet.restart(self._status.name)
            self._remedy, self._booting_until = "reconnect", time.monotonic() + BOOT_SECONDS
        _, navigator = self._connected()
        self._status.reconnections += 1
        if self._remedy == "restart the game":
            navigator.restart_game()
        self._remedy = None

    def _connected(self) -> tuple[DeviceControls, Navigator]:
        give_up = max(time.monotonic() + RECONNECT_SECONDS, self._booting_until)
        while self._at is None:
            try:
                adb = self._fleet.reach(self._status.name)
                with contextlib.ExitStack() as on_failure:
                    device = Device(adb, self._settings, self._game.profile.play.period)
                    on_failure.callback(device.close)
                    self._require_fingers(device)
                    lift_stray_finger(adb)
                    on_failure.pop_all()
            except DeviceError:
                if time.monotonic() > give_up:
                    raise
                self._waiter.wait(_RETRY_SECONDS)
            else:
                controls = DeviceControls(device, self._game.screen_reader, self._waiter)
                self._at = controls, Navigator(controls, self._count_restart)
        return self._at

    def _require_fingers(self, device: Device) -> None:
        if max(map(len, self._game.profile.actions.values())) > device.touch.fingers:
            raise DeviceError("an action holds two buttons, which needs android.scrcpy_server")

    def _watch(self, controls: DeviceControls) -> None:
        """Touch nothing until a person has brought up a known screen or closed the game."""
        screens, play = self._game.profile.screens, self._game.profile.play.screen
        parked_on = self._parked_on.view if self._parked_on else controls.look()
        overlay = self._parked_on.overlay if self._parked_on else None
        freeze_detector = FreezeDetector(parked_on.small, 0)
        while True:
            view = controls.look()
            if self._may_be_covered:
                is_cleared = controls.has_quit(view)
            elif overlay and not overlay.is_gone_from(view.small):
                is_cleared = False
            elif view.screen == play == parked_on.screen:  # it was covered
                is_cleared = not freeze_detector.seconds(view.small, time.monotonic())
            else:
                is_cleared = (
                    not screens[view.screen].park if view.screen else controls.has_quit(view)
                )
            if is_cleared:
                self._awaits_person = False
                self._unpark()
                return
            self._waiter.wait(_RETRY_SECONDS)

    def _park(self, why: str) -> None:
        why = printable(why, MAX_REASON)
        if why != self._status.parked:
            log.warning(
                "%s is parked, and needs a person: %s.",
                self._status.name,
                why,
                extra=event("parked"),
            )
        self._status.parked = why

    def _unpark(self) -> None:
        if self._status.parked:
            log.warning("%s is no longer parked.", self._status.name, extra=event("unparked"))
        self._status.parked, self._may_be_covered = None, False

    def _count_restart(self) -> None:
        self._launches += 1
        if self._launches > _MAX_LAUNCHES:
            self._launches = 0
            raise DeviceError("the game keeps quitting")
        self._status.game_restarts += 1
        if self._status.steps:  # or it had only not been started yet
            log.warning("%s: restarting the game.", self._status.name, extra=event("restart"))
