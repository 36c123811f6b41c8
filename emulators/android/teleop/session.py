"""The thread that keeps one device at a person's disposal, with no run."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.device.touch import lift_stray_finger
from rollcast.emulators.android.fleet import Fleet
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Interrupted
from rollcast.emulators.android.teleop.preview import DeviceState
from rollcast.emulators.android.teleop.takeover import Takeover
from rollcast.emulators.android.teleop.trial import trial_episode
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.previews import Tile
from rollcast.shared.protocol.status import MAX_REASON
from rollcast.shared.records import Record, printable
from rollcast.shared.telemetry.events import event

log = logging.getLogger(__name__)

_PERIOD = 0.1
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 2.0
_LINGER_SECONDS = 5.0  # for which it stays connected, so that scrolling past it costs nothing

Knowledge = tuple[ScreenReader | None, Game | None]  # a game needs a profile that is calibrated


class Apps(Record):
    installed: list[str]
    in_front: str | None


class DeviceSession:
    """It takes frames from the device only while somebody wants them."""

    def __init__(
        self,
        name: str,
        settings: AndroidSettings,
        fleet: Fleet,
        takeover: Takeover,
        knowledge: Callable[[], Knowledge],
    ) -> None:
        self._name, self._settings, self._fleet = name, settings, fleet
        self.takeover, self._knowledge = takeover, knowledge
        self._device: Device | None = None
        self._status, self._trouble = "not connected", ""
        self._wanted_until = 0.0
        self._is_stopping = self._is_on_trial = False
        self._progress: tuple[float, int, str] | None = None  # of a trial episode
        self.note = ""
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def want(self) -> None:
        self._wanted_until = time.monotonic() + _LINGER_SECONDS

    def state(self) -> DeviceState:
        screen_reader, game = self._knowledge()
        tile = Tile(
            id=self._name,
            is_device=True,
            status=self._status,
            trouble=self._trouble or None,
            can_record=bool(game),
            note=self.note or None,
        )
        if self._progress:
            tile.episode_return, tile.steps, tile.action = self._progress
        return DeviceState(tile, self._device, screen_reader)

    def apps(self) -> Apps:
        with self._adb() as adb:
            installed, front = system.apps(adb), system.app_in_front(adb)
        return Apps(installed=installed, in_front=front if front in installed else None)

    def start_app(self, package: str) -> None:
        with self._adb() as adb:
            if package not in system.apps(adb):  # nothing else may reach its shell
                raise UserError(f"{self._name} has no app {package[:80]!r}.")
            system.restart(adb, package, "")

    def set_trial(self, *, is_on: bool) -> None:
        if is_on and not self._knowledge()[1]:
            raise UserError("A trial needs a profile that is calibrated and saved.")
        is_waiting = is_on and self.takeover.is_taken
        self.note = "The trial begins once the device is handed back." if is_waiting else ""
        self._is_on_trial = is_on
        if not is_waiting:
            self.takeover.waiter.interrupt()  # so one that is under way begins again

    def close(self, timeout: float) -> None:
        self._is_stopping = True
        self.takeover.waiter.interrupt()
        self._thread.join(timeout)

    def _run(self) -> None:
        while True:
            self.takeover.waiter.renew()
            if self._is_stopping:
                break
            with contextlib.suppress(Interrupted):
                try:
                    self._serve()
                except (DeviceError, UserError) as error:
                    self._disconnect()
                    if (trouble := printable(str(error), MAX_REASON)) != self._trouble:
                        log.warning("%s: %s.", self._name, trouble.rstrip("."))
                    self._trouble = trouble
                    self.takeover.waiter.wait(_RETRY_SECONDS)
        self._disconnect()

    def _serve(self) -> None:
        takeover = self.takeover
        if takeover.restarts:
            self._restart(is_whole_device=takeover.restarts.pop().verb == "restart_env")
        elif takeover.is_taken:
            device, self._status = self._connected(), "taken over"
            takeover.serve(device, self._knowledge()[1])
        elif self._is_on_trial and (game := self._knowledge()[1]):
            self._try(game)
        elif time.monotonic() < self._wanted_until:
            self._connected().capture.wait(0, 0)  # which raises if the stream has broken
            self._status = "connected"
        else:
            self._disconnect()
        takeover.waiter.wait(_POLL_SECONDS)

    def _try(self, game: Game) -> None:
        def follow(*progress: *tuple[float, int, str]) -> None:
            self._progress = progress
            if time.monotonic() > self._wanted_until:
                self.set_trial(is_on=False)
                self.note = "The trial was stopped, since nobody was watching."

        self.note = ""
        try:
            controls = DeviceControls(self._connected(), game.screen_reader, self.takeover.waiter)
            self._status = "on trial"
            self.note = printable(trial_episode(game, controls, follow), MAX_REASON)
        except (DeviceError, UserError) as error:
            self.note = printable(f"The trial failed: {error}", MAX_REASON)
        except Interrupted:
            if self.takeover.is_taken or self.takeover.restarts:
                self._is_on_trial = False
            raise
        finally:
            self._progress = None
        self._is_on_trial = False

    @contextlib.contextmanager
    def _adb(self) -> Iterator[Adb]:
        """For another thread than the device's own."""
        if not (device := self._device):
            raise UserError(f"{self._name} is not connected.")
        try:
            yield device.adb
        except DeviceError as error:
            raise UserError(f"{self._name}: {error}.") from None

    def _restart(self, *, is_whole_device: bool) -> None:
        if is_whole_device:
            self._disconnect()
        if is_whole_device and self._fleet.can_restart:
            log.info("Restarting %s.", self._name, extra=event("restart"))
            self._fleet.restart(self._name)
        elif screen_reader := self._knowledge()[0]:
            log.info("Restarting the game on %s.", self._name, extra=event("restart"))
            system.restart(
                self._connected().adb, screen_reader.profile.package, screen_reader.profile.activity
            )
        elif not is_whole_device:
            log.warning("%s: without a profile, there is no game to start.", self._name)

    def _connected(self) -> Device:
        if self._device is None:
            self._status = "connecting"
            self._device = Device(self._fleet.reach(self._name), self._settings, _PERIOD)
            lift_stray_finger(self._device.adb)
            self._trouble = ""
        return self._device

    def _disconnect(self) -> None:
        device, self._device, self._status = self._device, None, "not connected"
        if device:
            device.close()
