"""The whole game, as a phone runs it: screens, touches, and races in real time.

It is told the time, and has a real game's bad habits: pop-ups, and buttons that ignore taps.
"""

from collections.abc import Collection

import numpy as np

from rollcast.emulators.worlds.hillclimb import hud, menus, scenery
from rollcast.emulators.worlds.hillclimb.race import TICK, Race
from rollcast.shared.records import Array

PACKAGE = "org.rollcast.hillclimb"
ACTIVITY = ".Main"

Finger = tuple[float, float]  # in the game's own pixels

_LOADING_SECONDS = 1.0
_DRIVER_DOWN_SECONDS = 5.0
_DEAF_SECONDS = 1.5  # at first, on the results
_OFFLINE_CHANCE, _OFFER_CHANCE, _LOST_TAP_CHANCE = 0.3, 0.2, 0.3

_AFTER_BUTTON = {
    "Race": "vehicle_select",
    "Back": "main_menu",
    "Start": "racing",
    "Skip": "racing",
    "OK": "main_menu",
    "Continue": "results",
    "Next": "vehicle_select",
}
_AFTER_BACK_KEY = {
    "racing": "touch_to_continue",
    "offline": "main_menu",
    "offer": "racing",
    "vehicle_select": "main_menu",
}


class App:
    def __init__(self, random: np.random.Generator, now: float) -> None:
        self._random = random
        self._now = self._since = now
        self._pedal = 0
        self.screen = "loading"
        self.race = Race(0)

    def advance(self, now: float) -> None:
        self._now = now
        waited = now - self._since
        if self.screen == "loading" and waited > _LOADING_SECONDS:
            self._show("offline" if self._happens(_OFFLINE_CHANCE) else "main_menu")
        elif self.screen == "driver_down" and waited > _DRIVER_DOWN_SECONDS:
            self._show("touch_to_continue")
        elif self.screen == "racing":
            while waited - self.race.seconds >= TICK and not self.race.outcome:
                self.race.advance(
                    min(0.1, (waited - self.race.seconds) // TICK * TICK), self._pedal
                )
            if self.race.outcome:
                self._show("driver_down" if self.race.outcome == "crashed" else "touch_to_continue")

    def hold(self, fingers: Collection[Finger]) -> None:
        across, down = hud.PEDAL_REACH
        self._pedal = sum(
            pedal
            for pedal, (x, y) in hud.PEDALS.items()
            if any(abs(x - at[0]) <= across and abs(y - at[1]) <= down for at in fingers)
        )

    def tap(self, finger: Finger) -> None:
        if self.screen == "driver_down":
            self._show("touch_to_continue")
        elif self.screen in menus.MENUS:
            for label, button in menus.MENUS[self.screen].buttons.items():
                if button.covers(*finger):
                    self._press(label)

    def go_back(self) -> None:
        if self.screen in _AFTER_BACK_KEY:
            self._show(_AFTER_BACK_KEY[self.screen])

    def draw(self) -> Array:
        if self.screen == "racing":
            return hud.draw(self.race, self._pedal)
        if self.screen == "driver_down":
            return menus.with_driver_down(scenery.draw(self.race))
        if self.screen == "results":
            return menus.draw_results(int(self.race.distance))
        return menus.draw(self.screen)

    def _press(self, label: str) -> None:
        if self.screen == "results" and self._now - self._since < _DEAF_SECONDS:
            return
        if label in _AFTER_BUTTON:
            self._show(_AFTER_BUTTON[label])
        elif label == "Retry" and not self._happens(_LOST_TAP_CHANCE):
            self._show("offer" if self._happens(_OFFER_CHANCE) else "racing")

    def _show(self, screen: str) -> None:
        self.screen, self._since = screen, self._now
        if screen == "racing":
            self.race = Race(int(self._random.integers(2**63)))

    def _happens(self, chance: float) -> bool:
        return bool(self._random.random() < chance)
