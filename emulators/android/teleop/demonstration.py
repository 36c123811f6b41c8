"""Records a person's episodes on a device as rows, without touching the screen."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import numpy as np

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Interrupted
from rollcast.emulators.android.play.episode import CutShort, DeviceEpisode, DeviceStep
from rollcast.emulators.android.play.navigator import NeedsPerson
from rollcast.emulators.android.teleop.touch_decoder import action_of
from rollcast.emulators.android.vision.screen_reader import View
from rollcast.emulators.pool import StepType
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.protocol.status import DeviceStatus
from rollcast.shared.records import Array

Fingers = Callable[[int], Collection[Spot]]  # where they are, under a rotation of the screen

_NO_IMAGE = np.zeros(0)  # a whole episode's frames would take gigabytes


class PassiveControls(DeviceControls):
    def let_go(self) -> None:
        """Do nothing: the touches on the screen are the person's."""


def episodes_played(
    game: Game, controls: PassiveControls, fingers: Fingers, *, joins: bool
) -> Iterator[Array]:
    """Yield each episode's rows, as far as it went if it is interrupted or the device is lost.

    With `joins`, the first may begin in the middle of play.
    """
    while True:
        view, joins = _next_start(controls, joins), False
        episode = DeviceEpisode(game, controls, view, DeviceStatus(name="watched"), _ignore)
        episode.frozen_after = 0  # a person may sit still
        steps, interruption = _watch(episode, controls, fingers)
        if len(steps) > 1:
            yield _rows(game, steps)
        if interruption:
            raise interruption


def _next_start(controls: DeviceControls, joins: bool) -> View:
    """An episode begins when the play screen follows another."""
    while not joins and controls.look().screen == controls.profile.play.screen:
        controls.wait()
    while (view := controls.look()).screen != controls.profile.play.screen:
        controls.wait()
    return view


def _watch(
    episode: DeviceEpisode, controls: DeviceControls, fingers: Fingers
) -> tuple[list[tuple[int, DeviceStep]], BaseException | None]:
    """Each step with the action that led to it, and whatever must end the recording."""
    steps = [(0, episode.first)]
    try:
        rotation = system.rotation(controls.device.adb)
        with contextlib.suppress(CutShort, NeedsPerson):
            while steps[-1][1].step_type < StepType.TERMINATED:
                time.sleep(controls.profile.play.period / 2)  # the middle stands for the whole step
                action = action_of(controls.profile, fingers(rotation))
                steps.append((action, replace(episode.next(), image=_NO_IMAGE)))
    except (KeyboardInterrupt, Interrupted, DeviceError) as interruption:
        return steps, interruption
    return steps, None


def _rows(game: Game, steps: list[tuple[int, DeviceStep]]) -> Array:
    spec = game.spec.policies[DEFAULT_POLICY]
    codec, rows = ObservationCodec(spec.observation), np.zeros(len(steps), row_dtype(spec))
    rows["action"] = [action for action, _ in steps]
    rows["reward"] = [step.reward for _, step in steps]
    rows["observation"] = np.concatenate([codec.flatten(step.observation) for _, step in steps])
    rows["end"][-1] = (
        End.TERMINATED if steps[-1][1].step_type == StepType.TERMINATED else End.TRUNCATED
    )
    return rows


def _ignore(why: str, image: Array) -> None:
    pass
