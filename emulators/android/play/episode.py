"""One episode on a device, a step each period."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.game.task import TaskState
from rollcast.emulators.android.play.controls import DeviceControls
from rollcast.emulators.android.play.navigator import NeedsPerson
from rollcast.emulators.android.play.timing import FreezeDetector, StepClock
from rollcast.emulators.android.vision.screen_reader import View
from rollcast.emulators.pool import NumericInfo, StepType
from rollcast.shared.protocol.status import DeviceStatus
from rollcast.shared.records import Array

_MISSES_TO_KEEP = 3  # in a row, and the frame is saved
_LATENCY_MEMORY = 0.98

KeepFrame = Callable[[str, Array], None]  # why, and the image


@dataclass(frozen=True)
class DeviceStep:
    step_type: StepType
    reward: float
    observation: dict[str, Array]
    info: NumericInfo
    image: Array


class DeviceEpisode:
    """Plays one episode, and keeps the counts in `status` up to date."""

    def __init__(
        self,
        game: Game,
        controls: DeviceControls,
        view: View,
        status: DeviceStatus,
        keep_frame: KeepFrame,
    ) -> None:
        self._controls, self._profile = controls, game.profile
        self._status, self._keep_frame = status, keep_frame
        self._actions = list(game.profile.actions.values())
        self._began = now = time.monotonic()
        self._clock = StepClock(game.profile.play.period, now)
        self._freeze_detector = FreezeDetector(view.small, now)
        self.frozen_after = game.profile.play.frozen_after
        self.task_state = TaskState(game.task, controls.read(view), now)
        self.first = self._step(StepType.FIRST, 0, view)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def act(self, action: int) -> None:
        self._controls.hold(self._actions[action], self._profile.play.period)
        latency, known = (
            time.monotonic() - self._controls.frame_arrived,
            self._status.latency_seconds,
        )
        self._status.latency_seconds = latency + _LATENCY_MEMORY * ((known or latency) - latency)

    def next(self) -> DeviceStep:
        """Wait for the end of the period, and return the action's result."""
        controls, task_state, status = self._controls, self.task_state, self._status
        controls.wait(self._clock.due - time.monotonic())
        view = controls.look()
        status.missed_deadlines += self._clock.tick(time.monotonic(), controls.frame_waited)
        if view.screen != self._profile.play.screen:
            view = self._settled(view)
        status.steps += 1
        if view.screen != self._profile.play.screen:
            if view.screen and self._ends(view):
                return self._step(StepType.TERMINATED, task_state.reward_on(view.screen), view)
            raise CutShort

        now = time.monotonic()
        if self.frozen_after and self._freeze_detector.seconds(view.small, now) > self.frozen_after:
            if self._freeze_detector.came_with_a_jump:
                raise NeedsPerson(view, "something unknown over the game")
            raise DeviceError("the picture has frozen")
        reward = task_state.advance(view.image, controls.read(view), now)
        self._note_readings(view)
        step_type = StepType.TRUNCATED if task_state.is_out_of_time else StepType.MIDDLE
        return self._step(
            StepType.TERMINATED if task_state.is_terminated else step_type, reward, view
        )

    def _settled(self, view: View) -> View:
        """Touch nothing until play goes on, another screen is seen twice, or the game has quit.

        If several ending screens follow each other, the first counts, however briefly it was shown.
        """
        controls, profile = self._controls, self._profile
        controls.let_go()
        give_up = time.monotonic() + profile.navigation.unknown_after
        ending = view if self._ends(view) else None
        while not view.is_turned:
            before, view = view, controls.look()
            ending = ending or (view if self._ends(view) else None)
            if view.screen == profile.play.screen:
                break
            if view.screen and view.screen == before.screen and self.seconds > profile.play.grace:
                break
            if not view.screen and time.monotonic() > give_up:
                if controls.has_quit(view):
                    break
                raise NeedsPerson(view)
            controls.wait()
        return ending if ending and self._ends(view) else view

    def _ends(self, view: View) -> bool:
        return view.screen is not None and self._profile.screens[view.screen].ends

    def _note_readings(self, view: View) -> None:
        for name, tracker in self.task_state.trackers.items():
            self._status.readings += 1
            self._status.unreliable_readings += tracker.misses > 0
            if tracker.misses == _MISSES_TO_KEEP:
                self._keep_frame(f"unreadable-{name}", view.image)

    def _step(self, step_type: StepType, reward: float, view: View) -> DeviceStep:
        return DeviceStep(
            step_type, reward, self.task_state.observe(view.image), self.task_state.info, view.image
        )


class CutShort(Exception):
    """Play has given way to something that is no ending, such as a pop-up."""
