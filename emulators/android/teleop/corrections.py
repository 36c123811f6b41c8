"""A person's part in an episode of training, which they may take over and hand back at any step."""

from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls
from rollcast.emulators.android.play.episode import DeviceStep
from rollcast.emulators.android.teleop.action_reader import ActionReader
from rollcast.emulators.android.teleop.demonstration import Recording
from rollcast.emulators.android.teleop.takeover import Takeover


class Corrections:
    def __init__(self, takeover: Takeover, game: Game, controls: DeviceControls) -> None:
        self._takeover, self._game, self._controls = takeover, game, controls
        self._reader = ActionReader(game.profile)
        self._recording: Recording | None = None
        takeover.is_in_play = game.is_training  # an evaluation must score the policy alone
        controls.before_look = self._follow  # an episode may wait long for a screen

    def action(self, until: float) -> int | None:
        """The person's action in the step that ends then, if they have the device."""
        self._follow()
        if not self._controls.is_passive:
            return None
        return self._reader.watch(self._takeover.hands_on(self._controls.device).spots, until)

    def record(self, before: DeviceStep, step: DeviceStep) -> None:
        if step.correction is None or not self._takeover.is_recording:
            self._save()
        else:
            self._recording = self._recording or Recording(self._game, before)
            self._recording.add(step.correction, step)

    def close(self) -> None:
        self._takeover.is_in_play = self._controls.is_passive = False
        self._controls.before_look = None
        self._save()

    def _follow(self) -> None:
        takeover, controls = self._takeover, self._controls
        controls.is_passive = takeover.is_taken and takeover.is_in_play
        if controls.is_passive:
            takeover.hands_on(controls.device)
        else:
            takeover.let_go()

    def _save(self) -> None:
        if self._recording:
            self._takeover.save(self._recording.rows(), self._game)
            self._recording = None
