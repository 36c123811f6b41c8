"""Tells which of a profile's actions a person's fingers come to."""

import math
import time
from collections.abc import Callable, Collection

import numpy as np

from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.game.profile import GameProfile

Fingers = Callable[[], Collection[Spot]]
Pixel = tuple[float, float]

_REACH, _TRAVEL = 0.15, 0.05  # of the screen's longer side: from a button, and to make a swipe
_SAME_WAY = 0.7  # the cosine between a swipe and its gesture
_POLL_SECONDS = 0.01


class ActionReader:
    """A gesture counts once, in the step in which it becomes clear."""

    def __init__(self, profile: GameProfile) -> None:
        self._profile = profile
        self._reach, self._travel = (share * max(profile.size) for share in (_REACH, _TRAVEL))
        used = {name for own in profile.actions.values() for name in own}
        self._gestures = {name: own for name, own in profile.gestures.items() if name in used}
        self._came_down: tuple[Pixel, float] | None = None
        self._has_counted = False
        self._held: set[str] = set()
        self._made: set[str] = set()

    def over_a_step(self, fingers: Fingers) -> int:
        """For buttons, the middle of a step stands for the whole."""
        end = time.monotonic() + self._profile.play.period * (0.8 if self._gestures else 0.5)
        while True:
            self.feed(fingers(), now := time.monotonic())
            if now >= end:
                return self.take()
            time.sleep(min(_POLL_SECONDS, end - now))

    def feed(self, spots: Collection[Spot], now: float) -> None:
        profile = self._profile
        self._held, loose = set(), []
        for u, v in spots:
            at = u * profile.size[0], v * profile.size[1]
            places = {name: profile.buttons[name] for name in profile.held_buttons}
            places |= {name: gesture.start for name, gesture in self._gestures.items()}
            nearest = min(places, key=lambda name: math.dist(places[name], at), default=None)
            if nearest in profile.buttons and math.dist(places[nearest], at) <= self._reach:
                self._held.add(nearest)
            else:
                loose.append(at)
        if not loose:
            self._came_down, self._has_counted = None, False
        elif self._came_down is None:
            self._came_down = loose[0], now
        elif not self._has_counted:
            start, since = self._came_down
            if gesture := self._gesture(start, loose[0], now - since):
                self._made, self._has_counted = {gesture}, True

    def take(self) -> int:
        """The action that is most nearly what was fed since the last."""
        done, self._made = self._held | self._made, set()
        mismatches = [len(done.symmetric_difference(own)) for own in self._profile.actions.values()]
        return mismatches.index(min(mismatches))

    def _gesture(self, start: Pixel, at: Pixel, seconds: float) -> str | None:
        away = {name: math.dist(own.start, start) for name, own in self._gestures.items()}
        travel, fitting = math.dist(start, at), []
        for name, own in self._gestures.items():
            if own.end in (None, own.start):
                fits = travel < self._travel and seconds > own.hold / 2 and away[name] < self._reach
            else:
                along = float(np.subtract(own.end, own.start) @ np.subtract(at, start))
                length = math.dist(own.start, own.end)
                fits = travel >= self._travel and along > _SAME_WAY * travel * length
            if fits:
                fitting.append(name)
        return min(fitting, key=away.__getitem__, default=None)
