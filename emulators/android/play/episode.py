"""One episode on a device, a step each period."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.game.task import TaskState
from rollcast.emulators.android.play.controls import DeviceControls
from rollcast.emulators.android.play.navigator import NeedsPerson
from rollcast.emulators.android.play.overlays import COVERED, Overlay, OverlayDetector
from rollcast.emulators.android.play.timing import FreezeDetector, StepClock
from rollcast.emulators.android.vision.screen_reader import View
from rollcast.emulators.info import numeric_info
from rollcast.emulators.pool import NumericInfo, StepType
from rollcast.shared.data.rows import END_REASON
from rollcast.shared.protocol.status import DeviceStatus
from rollcast.shared.records import Array
from rollcast.shared.saved_frames import UNREADABLE

_MISSES_TO_KEEP = 3  # in a row, and the frame is saved
_LATENCY_MEMORY = 0.98
_STANDING_SECONDS = 0.4  # for which a box must stand still, to be a dialog
_ARRIVING_SECONDS = 0.5  # after that, in which a known screen may still be fading in

KeepFrame = Callable[[str, Array], None]  # why, and the image


class Frozen(DeviceError):
    """The picture has stood still for longer than the profile allows."""


@dataclass(frozen=True)
class DeviceStep:
    step_type: StepType
    reward: float
    observation: dict[str, Array]
    info: NumericInfo
    image: Array
    correction: int | None = None  # the action that led to it, if that was a person's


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
        self._overlays = None
        if game.profile.play.looks_for_dialogs:
            self._overlays = OverlayDetector(view.small, game.screen_reader.play_samples)
        self.task_state = TaskState(game.task, controls.read(view), now)
        self.first = self._step(StepType.FIRST, 0, view)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def due(self) -> float:
        """When this step ends."""
        return self._clock.due

    def act(self, action: int) -> None:
        """A step with a gesture lasts until that is done."""
        if self._controls.hold(self._actions[action], self._profile.play.period):
            self._clock.restart(time.monotonic())
            return
        latency = time.monotonic() - self._controls.frame_arrived
        known = self._status.latency_seconds
        self._status.latency_seconds = latency + _LATENCY_MEMORY * ((known or latency) - latency)

    def next(self) -> DeviceStep:
        """Wait for the end of the period, and return the action's result."""
        controls, task_state, status = self._controls, self.task_state, self._status
        controls.wait(self._clock.due - time.monotonic())
        view = controls.look()
        status.missed_deadlines += self._clock.tick(time.monotonic(), controls.frame_waited)
        view = self._uncovered(view)
        if view.screen != self._profile.play.screen:
            view = self._settled(view)
        status.steps += 1
        if view.screen != self._profile.play.screen:
            if view.screen and self._ends(view):
                reward = task_state.reward_on(view.screen)
                reason = self._profile.screens[view.screen].reason or view.screen
                return self._step(StepType.TERMINATED, reward, view, reason)
            raise CutShort

        now = time.monotonic()
        if self.frozen_after and self._freeze_detector.seconds(view.small, now) > self.frozen_after:
            if self._freeze_detector.came_with_a_jump:
                raise NeedsPerson(view, COVERED)
            raise Frozen("the picture has frozen")
        reward = task_state.advance(view.image, controls.read(view), now)
        self._note_readings(view)
        step_type = StepType.TRUNCATED if task_state.is_out_of_time else StepType.MIDDLE
        step_type = StepType.TERMINATED if task_state.is_terminated else step_type
        return self._step(step_type, reward, view, task_state.end_reason)

    def _uncovered(self, view: View) -> View:
        """That view or a later one, unless a dialog has come over play. Nothing is then touched."""
        controls, play = self._controls, self._profile.play.screen
        since = time.monotonic()
        while self._overlays and view.screen == play:
            if not (overlay := self._overlays.suspect(view.small)):
                break
            controls.let_go()
            while overlay.stands_in(view.small) and view.screen == play:
                if time.monotonic() > since + _STANDING_SECONDS:
                    return self._wait_out(overlay)
                controls.wait()
                view = controls.look()
        return view

    def _wait_out(self, overlay: Overlay) -> View:
        """It returns only if the box turns out to have been the start of another screen."""
        since = time.monotonic()
        while True:
            view, waited = self._controls.look(), time.monotonic() - since
            is_play = view.screen == self._profile.play.screen
            if overlay.is_gone_from(view.small):
                if is_play:
                    raise CutShort
                return view
            # Later, it is the game that has gone on behind the box.
            if view.screen and not is_play and waited < _ARRIVING_SECONDS:
                return view
            if waited > self._profile.navigation.unknown_after:
                raise NeedsPerson(view, COVERED, overlay)
            self._controls.wait()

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
                self._keep_frame(UNREADABLE + name, view.image)

    def _step(
        self, step_type: StepType, reward: float, view: View, end_reason: str | None = None
    ) -> DeviceStep:
        info = numeric_info(self.task_state.info | {END_REASON: end_reason}) if end_reason else {}
        return DeviceStep(step_type, reward, self.task_state.observe(view.image), info, view.image)


class CutShort(Exception):
    """Play has given way to something that is no ending, such as a pop-up."""
