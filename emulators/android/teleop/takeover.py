"""Lets a person control one device from a dashboard."""

from collections import deque
from collections.abc import Callable

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Waiter
from rollcast.emulators.android.teleop.demonstration import episodes_played
from rollcast.emulators.android.teleop.remote_touch import RemoteTouch
from rollcast.shared.data import demonstrations
from rollcast.shared.data.rows import End
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.protocol.previews import EnvCommand, Subscription
from rollcast.shared.records import Array

_MAX_COMMANDS = 256
_POLL_SECONDS = 0.1


class Takeover:
    """Any thread may pass on subscriptions and commands.

    They interrupt the device's thread, which then reads its next task from here.
    """

    def __init__(self, save_episode: Callable[[bytes], None]) -> None:
        self.waiter = Waiter()
        self.is_taken = self.is_recording = False
        self.is_in_play = False  # in an episode that follows the subscription by itself
        self._hands: RemoteTouch | None = None
        self.restarts: deque[EnvCommand] = deque(maxlen=1)
        self.recorded = 0
        self._touches: deque[EnvCommand] = deque(maxlen=_MAX_COMMANDS)
        self._save_episode = save_episode

    def set_subscription(self, subscription: Subscription | None) -> None:
        is_taken = bool(subscription and subscription.is_taken)
        is_recording = bool(subscription and is_taken and subscription.is_recording)
        if (is_taken, is_recording) != (self.is_taken, self.is_recording):
            self.is_taken, self.is_recording = is_taken, is_recording
            if not self.is_in_play:
                self.waiter.interrupt()

    def execute(self, command: EnvCommand) -> None:
        if command.is_restart:
            self.restarts.append(command)
            self.waiter.interrupt()
        elif self.is_taken:
            self._touches.append(command)

    def hands_on(self, device: Device) -> RemoteTouch:
        """The person's touches are passed on from now until `let_go`."""
        if self._hands and self._hands.device is not device:
            self.let_go()
        if self._hands is None:
            device.release()
            self._hands = RemoteTouch(device, self._touches)
        return self._hands

    def let_go(self) -> None:
        if self._hands:
            self._hands.close()
            self._hands = None
            self._touches.clear()  # they were meant for a screen that will have gone

    def serve(
        self, device: Device, game: Game | None, join_play: Callable[[], bool] = lambda: False
    ) -> None:
        """Pass on the person's touches until they hand back, or Interrupted or DeviceError.

        `join_play` trains on any episode that is under way. It returns whether a run is collecting.
        """
        try:
            while self.is_taken:
                hands = self.hands_on(device)
                if not join_play() and game and self.is_recording:
                    self._record(game, hands)
                self.waiter.wait(_POLL_SECONDS)
                hands.spots()
                device.capture.wait(0, 0)  # which raises if the stream has broken
        finally:
            self.let_go()

    def save(self, rows: Array, game: Game) -> None:
        """Unless it is a stub: unfinished, and without a touch."""
        touches = [bool(parts) for parts in game.profile.actions.values()]
        is_idle = not any(touches[action] for action in rows["action"][1:])
        if is_idle and rows["end"][-1] != End.TERMINATED:
            return
        self._save_episode(demonstrations.encode(rows, game.spec.policies[DEFAULT_POLICY]))
        self.recorded += 1

    def _record(self, game: Game, hands: RemoteTouch) -> None:
        controls = DeviceControls(hands.device, game.screen_reader, self.waiter)
        for rows in episodes_played(game, controls, lambda: hands.spots, joins=True):
            self.save(rows, game)
