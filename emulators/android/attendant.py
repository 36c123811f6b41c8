"""Keeps one device fit to play: connects, navigates, recovers, and parks it when nothing helps."""

import contextlib
import logging
import time

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.device.touch import lift_stray_finger
from rollcast.emulators.android.episode import KeepFrame
from rollcast.emulators.android.fleet import Fleet
from rollcast.emulators.android.game import Game
from rollcast.emulators.android.navigator import Navigator, NeedsPerson
from rollcast.emulators.android.recovery import Ladder, Remedy
from rollcast.emulators.android.seat import Patience, Seat
from rollcast.emulators.android.vision.sight import View
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.records import printable
from rollcast.shared.status import MAX_REASON, DeviceStatus

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 20.0
BOOT_SECONDS = 180.0
PARKED_SECONDS = 10.0  # between tries of a device that nothing has helped
_RETRY_SECONDS = 1.0


class Attendant:
    """Its methods are called on the device's own thread, and raise Interrupted when told to."""

    def __init__(
        self,
        status: DeviceStatus,
        game: Game,
        settings: AndroidSettings,
        fleet: Fleet,
        patience: Patience,
        keep_frame: KeepFrame,
    ) -> None:
        self._status, self._game, self._settings = status, game, settings
        self._fleet, self._patience, self._keep_frame = fleet, patience, keep_frame
        self._ladder = Ladder(can_restart_device=fleet.can_restart)
        self._remedy: Remedy | None = None
        self._awaits_person = False
        self._at: tuple[Seat, Navigator] | None = None
        self._earlier_frames = 0

    @property
    def frames(self) -> int:
        at = self._at
        return self._earlier_frames + (at[0].device.capture.count if at else 0)

    def to_play(self, *, is_ending: bool) -> tuple[Seat, View]:
        """However long that takes."""
        while True:
            try:
                self._apply_remedy()
                seat, navigator = self._seated(RECONNECT_SECONDS)
                if self._awaits_person:
                    self._watch(seat)
                self._status.activity = "navigating"
                view = navigator.to_play(is_ending=is_ending)
            except (DeviceError, NeedsPerson) as trouble:
                self.note(trouble)
                is_ending = False
            else:
                self._unpark()
                return seat, view

    def note(self, trouble: DeviceError | NeedsPerson) -> None:
        """It is dealt with on the next way to play."""
        self.release()
        if isinstance(trouble, NeedsPerson):
            self._awaits_person = True
            self._keep_frame("parked", trouble.view.image)
            self._park(f"it shows {trouble}")
            return
        self.close()
        if self._awaits_person:  # a restart would be a way round that screen
            self._remedy = "park"
            return
        self._remedy = self._ladder.failed()
        if self._remedy == "park":
            self._park(str(trouble))
        else:
            log.warning("%s: %s. Trying to %s.", self._status.name, trouble, self._remedy)

    def worked(self) -> None:
        self._ladder.worked()

    def release(self) -> None:
        if self._at:
            self._at[0].device.release()

    def close(self) -> None:
        if at := self._at:
            self._earlier_frames, self._at = self.frames, None
            at[0].device.close()

    def _apply_remedy(self) -> None:
        remedy, self._remedy = self._remedy, None
        if remedy is None:
            return
        self._status.activity = "recovering"
        if remedy == "park":
            self._patience.wait(PARKED_SECONDS)
        elif remedy == "restart the device":
            self._status.restarts += 1
            self._fleet.restart(self._status.name)
        _, navigator = self._seated(
            BOOT_SECONDS if remedy == "restart the device" else RECONNECT_SECONDS
        )
        self._status.reconnections += 1
        if remedy == "restart the game":
            navigator.restart_game()

    def _seated(self, seconds: float) -> tuple[Seat, Navigator]:
        give_up = time.monotonic() + seconds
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
                self._patience.wait(_RETRY_SECONDS)
            else:
                seat = Seat(device, self._game.sight, self._patience)
                self._at = seat, Navigator(seat, self._count_restart)
        return self._at

    def _require_fingers(self, device: Device) -> None:
        if max(map(len, self._game.profile.actions.values())) > device.touch.fingers:
            raise DeviceError("an action holds two buttons, which needs android.scrcpy_server")

    def _watch(self, seat: Seat) -> None:
        """Hands off, until a person has brought up a known screen or closed the game."""
        screens = self._game.profile.screens
        while True:
            view = seat.look()
            is_cleared = not screens[view.screen].park if view.screen else seat.has_quit(view)
            if is_cleared:
                self._awaits_person = False
                self._unpark()
                return
            self._patience.wait(_RETRY_SECONDS)

    def _park(self, why: str) -> None:
        why = printable(why, MAX_REASON)
        if why != self._status.parked:
            log.warning("%s is parked, and needs a person: %s.", self._status.name, why)
        self._status.parked = why

    def _unpark(self) -> None:
        if self._status.parked:
            log.warning("%s is no longer parked.", self._status.name)
        self._status.parked = None

    def _count_restart(self) -> None:
        self._status.game_restarts += 1
