"""A person's hold on one device, by way of a dashboard."""

import contextlib
from collections import deque
from collections.abc import Callable

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import Patience
from rollcast.emulators.android.teleop.demonstration import DemonstrationRecorder, episodes_played
from rollcast.emulators.android.teleop.remote_touch import RemoteTouch
from rollcast.shared.data import demonstrations
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.protocol.previews import EnvCommand, Subscription

_MAX_ORDERS = 256
_GLANCE_SECONDS = 0.1


class Takeover:
    """Wishes and orders come on any thread. They interrupt the device's, which then looks here."""

    def __init__(self, save_episode: Callable[[bytes], None]) -> None:
        self.patience = Patience()
        self.is_taken = self.is_recording = False
        self.restarts: deque[EnvCommand] = deque(maxlen=1)
        self.recorded = 0
        self._touches: deque[EnvCommand] = deque(maxlen=_MAX_ORDERS)
        self._save_episode = save_episode

    def grant(self, wish: Subscription | None) -> None:
        is_taken = bool(wish and wish.is_taken)
        is_recording = bool(wish and is_taken and wish.is_recording)
        if (is_taken, is_recording) != (self.is_taken, self.is_recording):
            self.is_taken, self.is_recording = is_taken, is_recording
            self.patience.interrupt()

    def obey(self, order: EnvCommand) -> None:
        if order.is_restart:
            self.restarts.append(order)
            self.patience.interrupt()
        elif self.is_taken:
            self._touches.append(order)

    def serve(self, device: Device, game: Game | None) -> None:
        """Until it raises Interrupted or DeviceError."""
        try:
            with contextlib.closing(RemoteTouch(device, self._touches)) as hands:
                if game and self.is_recording:
                    self._record(device, game, hands)
                while True:
                    self.patience.wait(_GLANCE_SECONDS)
                    hands.spots()
                    device.capture.wait(0, 0)  # which raises if the stream has broken
        finally:
            self._touches.clear()  # they were meant for a screen that will have gone

    def _record(self, device: Device, game: Game, hands: RemoteTouch) -> None:
        seat = DemonstrationRecorder(device, game.sight, self.patience)
        for rows in episodes_played(game, seat, hands.spots, joins=True):
            self._save_episode(demonstrations.encode(rows, game.spec.policies[DEFAULT_POLICY]))
            self.recorded += 1
