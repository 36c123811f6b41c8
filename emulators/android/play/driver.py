"""The thread that plays one device, so that no device ever waits for another."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.fleet import Fleet
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Interrupted
from rollcast.emulators.android.play.episode import CutShort, DeviceEpisode, DeviceStep, KeepFrame
from rollcast.emulators.android.play.navigator import NeedsPerson
from rollcast.emulators.android.play.supervisor import DeviceSupervisor
from rollcast.emulators.android.play.timing import too_late, too_slow
from rollcast.emulators.android.teleop.corrections import Corrections
from rollcast.emulators.android.teleop.preview import DeviceState
from rollcast.emulators.android.teleop.takeover import Takeover
from rollcast.emulators.android.vision.screen_reader import View
from rollcast.emulators.pool import StepType
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.protocol.previews import Tile
from rollcast.shared.protocol.status import DeviceStatus

log = logging.getLogger(__name__)

_ACTION_SECONDS = 2.0  # after which no finger is left down for an actor that is stuck
_WORKING_SECONDS = 10.0  # of play, after which a remedy is taken to have helped
_POLL_SECONDS = 0.05
_STEPS_TO_TIME = 20


@dataclass(frozen=True)
class DeviceTurn:
    """A step, and the queue for its action. An action that comes too late is ignored."""

    step: DeviceStep
    answer: queue.SimpleQueue[int] = field(default_factory=queue.SimpleQueue)


class Driver:
    def __init__(
        self,
        name: str,
        parked: str | None,
        game: Game,
        settings: AndroidSettings,
        fleet: Fleet,
        takeover: Takeover,
        deliver: Callable[[DeviceTurn | Exception | None], None],
        keep_frame: KeepFrame,
    ) -> None:
        """`deliver` is given None when an episode is cut short."""
        self._game, self._fleet = game, fleet
        self._deliver, self._keep_frame = deliver, keep_frame
        self._status = DeviceStatus(name=name, activity="connecting", parked=parked)
        self.takeover, self._waiter = takeover, takeover.waiter
        self._latest: tuple[float, int, int] | None = None  # the return, the steps and the action
        self._supervisor = DeviceSupervisor(
            self._status, game, settings, fleet, self._waiter, keep_frame
        )
        self._may_play = threading.Event()
        self._is_ending = self._has_left_play = self._has_warned = self._is_stopping = False
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.thread.start()

    def status(self) -> DeviceStatus:
        return self._status.model_copy(update={"frames": self._supervisor.frames})

    def state(self) -> DeviceState:
        status, controls = self._status, self._supervisor.controls
        tile = Tile(id=status.name, status=status.activity, trouble=status.parked, can_record=True)
        read = None
        if controls and (latest := self._latest):
            tile.episode_return, tile.steps, action = latest
            tile.action, read = list(self._game.profile.actions)[action], controls.last_read
        return DeviceState(
            tile, controls.device if controls else None, self._game.screen_reader, read
        )

    def resume(self) -> None:
        self._may_play.set()

    def pause(self) -> None:
        """Cut the episode short, and lift every finger."""
        if self._may_play.is_set():
            self._may_play.clear()
            self._waiter.interrupt()

    def stop(self) -> None:
        self._is_stopping = True
        self._waiter.interrupt()

    def _run(self) -> None:
        try:
            while True:
                self._waiter.renew()
                if self._is_stopping:
                    return
                if self.takeover.restarts or not self.takeover.is_taken:
                    self.takeover.let_go()
                if self.takeover.restarts or self.takeover.is_taken:
                    self._serve_a_person()
                elif self._may_play.wait(_POLL_SECONDS):
                    self._take_a_turn()
                else:
                    self._status.activity = "paused"
                if not self.takeover.is_taken:
                    self.takeover.let_go()
                    self._supervisor.release()
        except Exception as error:
            self._deliver(error)
        finally:
            self.takeover.let_go()
            self._supervisor.close()
            self._fleet.let_go(self._status.name)

    def _serve_a_person(self) -> None:
        takeover, supervisor, self._is_ending = self.takeover, self._supervisor, False
        try:
            with contextlib.suppress(Interrupted):
                if takeover.restarts:
                    supervisor.restart(
                        is_whole_device=takeover.restarts.pop().verb == "restart_env"
                    )
                else:
                    device = supervisor.for_a_person()
                    self._status.activity = "taken over"
                    takeover.serve(device, self._game, self._join_play)
        except DeviceError as trouble:
            log.warning("%s: %s.", self._status.name, str(trouble))
            self._status.activity = "connecting"
            supervisor.close()

    def _join_play(self) -> bool:
        """Train on an episode that a person has begun. Returns whether that can be done now."""
        controls, is_collecting = self._supervisor.controls, self._may_play.is_set()
        if not (controls and is_collecting and self._game.is_training) or self._status.parked:
            return False
        if (view := controls.look()).screen != self._game.profile.play.screen:
            self._has_left_play = True
        elif self._has_left_play:  # or this is what remains of an episode that is over
            self._play(controls, view)
        return True

    def _take_a_turn(self) -> None:
        is_ending, self._is_ending = self._is_ending, False
        try:
            with contextlib.suppress(Interrupted):
                self._play(*self._supervisor.to_play(is_ending=is_ending))
        except DeviceError as trouble:
            self.takeover.let_go()
            self._supervisor.note(trouble)

    def _play(self, controls: DeviceControls, view: View) -> None:
        self._has_left_play = False
        episode = DeviceEpisode(self._game, controls, view, self._status, self._keep_frame)
        try:
            with (
                contextlib.suppress(CutShort),
                contextlib.closing(Corrections(self.takeover, self._game, controls)) as person,
            ):
                self._play_out(episode, person, controls.device)
                self._is_ending = episode.task_state.is_terminated
        except NeedsPerson as trouble:
            if trouble.overlay or not self.takeover.is_taken:  # a person may go anywhere
                self.takeover.let_go()
                self._supervisor.note(trouble)

    def _play_out(self, episode: DeviceEpisode, person: Corrections, device: Device) -> None:
        step, frozen_after, episode_return = episode.first, episode.frozen_after, 0.0
        proof = max(_WORKING_SECONDS, 3 * frozen_after)
        try:
            while step.step_type < StepType.TERMINATED:
                action = self._action_for(step)
                if (correction := person.action(episode.due)) is None:
                    episode.act(action)
                    self._status.activity, episode.frozen_after = "playing", frozen_after
                else:  # and a person may sit still
                    action, self._status.activity, episode.frozen_after = (
                        correction,
                        "taken over",
                        0,
                    )
                self._latest = episode_return, episode.task_state.steps, action
                before, step = step, replace(episode.next(), correction=correction)
                person.record(before, step)
                episode_return += step.reward
                if step.step_type >= StepType.TERMINATED or episode.seconds > proof:
                    self._supervisor.worked()
                if (
                    episode.task_state.steps == _STEPS_TO_TIME
                    and not self._game.profile.has_slow_actions
                ):
                    self._check_step_time(episode.seconds / _STEPS_TO_TIME, device)
        finally:
            self._latest = None
            self._deliver(DeviceTurn(step) if step.step_type >= StepType.TERMINATED else None)

    def _action_for(self, step: DeviceStep) -> int:
        self._waiter.wait()
        self._deliver(turn := DeviceTurn(step))
        give_up = time.monotonic() + _ACTION_SECONDS + self._game.profile.play.period
        while time.monotonic() < give_up:
            with contextlib.suppress(queue.Empty):
                return turn.answer.get(timeout=_POLL_SECONDS)
            self._waiter.wait()
        self._may_play.clear()  # its lease may be lapsing too, so wait for the actor to be back
        raise CutShort

    def _check_step_time(self, seconds: float, device: Device) -> None:
        period, latency = self._game.profile.play.period, self._status.latency_seconds
        history = self._game.spec.policies[DEFAULT_POLICY].action_history
        warning = too_slow(device, seconds, period) or too_late(latency, period, history)
        if warning and not self._has_warned:
            self._has_warned = True
            log.warning("%s: %s", self._status.name, warning)
