"""Lets a person control one device from a dashboard."""

import contextlib
from collections import deque
from collections.abc import Callable

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import Waiter
from rollcast.emulators.android.teleop.demonstration import PassiveControls, episodes_played
from rollcast.emulators.android.teleop.remote_touch import RemoteTouch
from rollcast.shared.data import demonstrations
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.protocol.previews import EnvCommand, Subscription

_MAX_COMMANDS = 256
_POLL_SECONDS = 0.1


class Takeover:
    """Any thread may pass on subscriptions and commands.

    They interrupt the device's thread, which then reads its next task from here.
    """

    def __init__(self, save_episode: Callable[[bytes], None]) -> None:
        self.waiter = Waiter()
        self.is_taken = self.is_recording = False
        self.restarts: deque[EnvCommand] = deque(maxlen=1)
        self.recorded = 0
        self._touches: deque[EnvCommand] = deque(maxlen=_MAX_COMMANDS)
        self._save_episode = save_episode

    def set_subscription(self, subscription: Subscription | None) -> None:
        is_taken = bool(subscription and subscription.is_taken)
        is_recording = bool(subscription and is_taken and subscription.is_recording)
        if (is_taken, is_recording) != (self.is_taken, self.is_recording):
            self.is_taken, self.is_recording = is_taken, is_recording
            self.waiter.interrupt()

    def execute(self, command: EnvCommand) -> None:
        if command.is_restart:
            self.restarts.append(command)
            self.waiter.interrupt()
        elif self.is_taken:
            self._touches.append(command)

    def serve(self, device: Device, game: Game | None) -> None:
        """Pass on the person's touches, until Interrupted or DeviceError is raised."""
        try:
            with contextlib.closing(RemoteTouch(device, self._touches)) as remote_touch:
                if game and self.is_recording:
                    self._record(device, game, remote_touch)
                while True:
                    self.waiter.wait(_POLL_SECONDS)
                    remote_touch.spots()
                    device.capture.wait(0, 0)  # which raises if the stream has broken
        finally:
            self._touches.clear()  # they were meant for a screen that will have gone

    def _record(self, device: Device, game: Game, remote_touch: RemoteTouch) -> None:
        controls = PassiveControls(device, game.screen_reader, self.waiter)
        for rows in episodes_played(game, controls, remote_touch.spots, joins=True):
            self._save_episode(demonstrations.encode(rows, game.spec.policies[DEFAULT_POLICY]))
            self.recorded += 1
