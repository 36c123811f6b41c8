"""A game that is ready to be played: its task, and its screen reader."""

import math
import shlex
from pathlib import Path

from rollcast.emulators.adapters import gym_spaces
from rollcast.emulators.android.game.task import Task
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.android_profiles.files import SHIPPED, GameFiles
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import DEFAULT_POLICY, Spec
from rollcast.shared.errors import UserError


class Game:
    def __init__(self, files: GameFiles, config: Config, *, is_training: bool = True) -> None:
        limit = math.inf if is_training else config.eval.max_episode_steps
        self.task, self.screen_reader = Task(files, limit), ScreenReader(files)
        self.profile, self.is_training = self.task.profile, is_training
        # With no ending, episodes last for the default `play.max_steps`.
        if lacks := self.screen_reader.missing(needs_ending=False):
            raise UserError(uncalibrated(files, lacks))
        settings = config.android
        fingers = max(map(len, self.profile.actions.values()))
        if fingers > 1 and (settings.touch == "input" or settings.capture in ("raw", "png")):
            raise UserError(
                "An action holds two buttons, and Android's `input` has one finger. "
                "Use scrcpy for android.capture and android.touch."
            )
        own = gym_spaces.describe(self.task.observation_space, self.task.action_space)
        self.spec = Spec(policies={DEFAULT_POLICY: own.model_copy(update=config.env.history)})


def uncalibrated(files: GameFiles, lacks: list[str]) -> str:
    folder = Path(files.folder)
    name = shlex.quote(folder.name if folder.parent == SHIPPED else str(folder))
    return (
        f"The profile {name} is not calibrated yet. It lacks:\n"
        + "".join(f"  - {each}\n" for each in lacks)
        + f"Teach it in `rollcast dashboard {name} --devices`, or with "
        f"`rollcast android calibrate screen {name} NAME IMAGE...`, "
        f"`rollcast android calibrate digits {name} NAME IMAGE=NUMBER...` and "
        f"`rollcast android calibrate set {name} KEY=VALUE...`."
    )
