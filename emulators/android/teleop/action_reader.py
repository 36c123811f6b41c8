"""Tells which of a profile's actions a person's fingers come to."""

import math
import time
from collections import Counter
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
        self._loose: Pixel | None = None  # where that finger is now
        self._fingers = 0
        self._before: frozenset[str] = frozenset()  # the buttons held as this step began
        self._held: list[frozenset[str]] = []  # and at each moment since
        self._made: set[str] = set()

    def watch(self, fingers: Fingers, until: float) -> int:
        while True:
            self.feed(fingers(), now := time.monotonic())
            if now + _POLL_SECONDS >= until:
                return self.take()
            time.sleep(_POLL_SECONDS)

    def feed(self, spots: Collection[Spot], now: float) -> None:
        width, height = self._profile.size
        pixels = [(u * width, v * height) for u, v in spots]
        buttons = {at: self._button_at(at) for at in pixels}
        loose = next((at for at in pixels if buttons[at] is None), None)
        # A swipe may pass over a button.
        if (last := self._loose) and self._gestures and len(pixels) >= self._fingers:
            loose = min(pixels, key=lambda at: math.dist(at, last))
        self._loose, self._fingers = loose, len(pixels)
        self._held.append(frozenset(name for at, name in buttons.items() if name and at != loose))
        if loose is None:
            self._came_down, self._has_counted = None, False
        elif self._came_down is None:
            self._came_down = loose, now
        elif not self._has_counted:
            start, since = self._came_down
            if gesture := self._gesture(start, loose, now - since):
                self._made, self._has_counted = {gesture}, True

    def take(self) -> int:
        """The action nearest to what was held for most of the step, or else was tapped in it."""
        [(mostly, _)] = Counter(self._held).most_common(1)
        done = (mostly or frozenset().union(*self._held) - self._before) | self._made
        self._before, self._held, self._made = self._held[-1], [], set()
        mismatches = [len(done.symmetric_difference(own)) for own in self._profile.actions.values()]
        return mismatches.index(min(mismatches))

    def _button_at(self, at: Pixel) -> str | None:
        places = {name: self._profile.buttons[name] for name in self._profile.held_buttons}
        places |= {name: gesture.start for name, gesture in self._gestures.items()}
        near = {name: d for name, own in places.items() if (d := math.dist(own, at)) <= self._reach}
        nearest = min(near, key=near.__getitem__, default=None)
        return nearest if nearest in self._profile.buttons else None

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
