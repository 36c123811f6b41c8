"""Records a person's episodes on a device as rows, without touching the screen."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Interrupted
from rollcast.emulators.android.play.episode import CutShort, DeviceEpisode, DeviceStep
from rollcast.emulators.android.play.navigator import NeedsPerson
from rollcast.emulators.android.teleop.action_reader import ActionReader, Fingers
from rollcast.emulators.android.vision.screen_reader import View
from rollcast.emulators.pool import StepType
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.protocol.status import DeviceStatus
from rollcast.shared.records import Array

_NO_IMAGE = np.zeros(0)  # a whole episode's frames would take gigabytes


class Recording:
    def __init__(self, game: Game, first: DeviceStep) -> None:
        self._spec = game.spec.policies[DEFAULT_POLICY]
        self.steps = [replace(first, reward=0, image=_NO_IMAGE)]
        self._actions = [0]

    def add(self, action: int, step: DeviceStep) -> None:
        self._actions.append(action)
        self.steps.append(replace(step, image=_NO_IMAGE))

    def rows(self) -> Array:
        codec, steps = ObservationCodec(self._spec.observation), self.steps
        rows = np.zeros(len(steps), row_dtype(self._spec))
        rows["action"] = self._actions
        rows["reward"] = [step.reward for step in steps]
        rows["observation"] = np.concatenate([codec.flatten(step.observation) for step in steps])
        is_terminated = steps[-1].step_type == StepType.TERMINATED
        rows["end"][-1] = End.TERMINATED if is_terminated else End.TRUNCATED
        return rows


def episodes_played(
    game: Game, controls: DeviceControls, fingers: Callable[[], Fingers], *, joins: bool
) -> Iterator[Array]:
    """Yield each episode's rows, as far as it went if it is interrupted or the device is lost.

    `fingers` is called as each begins. With `joins`, the first may begin in the middle of play.
    """
    controls.is_passive = True
    while True:
        view, joins = _next_start(controls, joins), False
        episode = DeviceEpisode(game, controls, view, DeviceStatus(name="watched"), _ignore)
        episode.frozen_after = 0  # a person may sit still
        recording = Recording(game, episode.first)
        interruption = _watch(episode, ActionReader(game.profile), fingers, recording)
        if len(recording.steps) > 1:
            yield recording.rows()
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
    episode: DeviceEpisode, reader: ActionReader, fingers: Callable[[], Fingers], into: Recording
) -> BaseException | None:
    """Returns whatever must end the recording."""
    try:
        spots = fingers()
        with contextlib.suppress(CutShort, NeedsPerson):
            while into.steps[-1].step_type < StepType.TERMINATED:
                into.add(reader.watch(spots, episode.due), episode.next())
    except (KeyboardInterrupt, Interrupted, DeviceError) as interruption:
        return interruption
    return None


def _ignore(why: str, image: Array) -> None:
    pass
