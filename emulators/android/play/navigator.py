"""Gets from any known screen to the start of play. It touches no screen that it does not know."""

import time
from collections.abc import Callable

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.play.controls import DeviceControls
from rollcast.emulators.android.play.overlays import COVERED, Overlay, panel_in
from rollcast.emulators.android.vision.screen_reader import View

_POLL_SECONDS = 0.1
_BETWEEN_TAPS = 0.4
_MAX_SCREENS = 60  # on the way to play; any more, and it is going in circles


class NeedsPerson(Exception):
    def __init__(self, view: View, what: str | None = None, overlay: Overlay | None = None) -> None:
        named = f"the screen {view.screen}" if view.screen else "an unknown screen"
        super().__init__(what or named)
        self.view, self.overlay, self.is_covered = view, overlay, what == COVERED


class Navigator:
    def __init__(self, controls: DeviceControls, on_restart: Callable[[], None]) -> None:
        self._controls, self._profile = controls, controls.profile
        self._on_restart = on_restart
        self._launching_until = 0.0

    def restart_game(self) -> None:
        self._on_restart()
        self._controls.restart_game()
        self._launching_until = time.monotonic() + self._profile.navigation.launch

    def to_play(self, *, is_ending: bool = False) -> View:
        """The first view of a new episode. If `is_ending`, the last is about to end by itself."""
        play = self._profile.play
        view = self.settled()
        if view.screen == play.screen and not self._is_launching:
            view = self._leave(view, is_ending)
        for _ in range(_MAX_SCREENS):
            if view.screen == play.screen:
                self._launching_until = 0.0
                return view
            view = self._pass(view)
        raise DeviceError(f"the taps lead in circles, through the screen {view.screen}")

    def settled(self) -> View:
        """A known screen, seen twice running. A game that has quit is started first."""
        controls, navigation = self._controls, self._profile.navigation
        before, lost_since, has_launched = None, None, bool(self._launching_until)
        covered_since = None
        while True:
            view, now = controls.look(), time.monotonic()
            if view.screen and view.screen == before:
                if self._profile.screens[view.screen].park:
                    raise self._for_a_person(view)
                if not (panel := self._panel_over_play(view)):
                    return view
                covered_since = covered_since or now
                if now - covered_since > navigation.unknown_after and not self._is_launching:
                    raise self._for_a_person(view, COVERED, panel)
            before, lost_since = view.screen, lost_since or now
            is_overdue = now - lost_since > navigation.unknown_after
            if (is_overdue or view.is_turned) and not (view.screen or self._is_launching):
                if controls.has_quit(view):
                    if has_launched:
                        raise DeviceError("the game does not start")
                    self.restart_game()
                    has_launched = True
                elif is_overdue:
                    raise self._for_a_person(view)
            controls.wait(0 if view.screen else _POLL_SECONDS)

    def _panel_over_play(self, view: View) -> Overlay | None:
        play = self._profile.play
        if view.screen != play.screen or not play.looks_for_dialogs:
            return None
        return panel_in(view.small, self._controls.screen_reader.play_samples)

    def _for_a_person(
        self, view: View, what: str | None = None, overlay: Overlay | None = None
    ) -> NeedsPerson:
        self._launching_until = 0.0
        return NeedsPerson(view, what, overlay)

    @property
    def _is_launching(self) -> bool:
        """A game may show anything as it starts."""
        return time.monotonic() < self._launching_until

    def _leave(self, view: View, is_ending: bool) -> View:
        """An episode cannot begin in the middle of another."""
        taps, timeout = self._profile.play.leave, self._profile.navigation.stuck_after
        for tap in taps:
            self._controls.tap(tap)
            self._controls.wait(_BETWEEN_TAPS)
        if (taps or is_ending) and (after := self._after(view, timeout)):
            return after
        self.restart_game()
        return self.settled()

    def _pass(self, view: View) -> View:
        """Tap until another screen comes."""
        assert view.screen
        screen = self._profile.screens[view.screen]
        give_up = time.monotonic() + self._profile.navigation.stuck_after
        while time.monotonic() < give_up or (self._is_launching and not screen.taps):
            for number, tap in enumerate(screen.taps, start=1):
                self._controls.tap(tap)
                is_last = number == len(screen.taps)
                if after := self._after(view, screen.wait if is_last else _BETWEEN_TAPS):
                    return after
            if not screen.taps and (after := self._after(view, screen.wait)):
                return after
        raise DeviceError(f"the game is stuck on the screen {view.screen}")

    def _after(self, view: View, seconds: float) -> View | None:
        """The screen that follows this one, if one does in time."""
        give_up = time.monotonic() + seconds
        while True:
            has_changed = self._controls.look().screen != view.screen
            if has_changed and (after := self.settled()).screen != view.screen:
                return after
            if time.monotonic() >= give_up:
                return None
            self._controls.wait(_POLL_SECONDS)
