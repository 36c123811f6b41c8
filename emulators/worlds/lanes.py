"""The virtual device's second game: swipe up or down to change lanes, and miss the rocks."""

from collections.abc import Collection

import cv2
import numpy as np

from rollcast.emulators.worlds.hillclimb.app import Finger
from rollcast.emulators.worlds.hillclimb.lettering import YELLOW, write
from rollcast.emulators.worlds.hillclimb.scenery import HEIGHT, WIDTH
from rollcast.shared.records import Array

PACKAGE = "org.rollcast.lanes"

_LANES = (160, 270, 380)  # the height of each on the screen
_RUNNER = 120  # its place across the screen
_SPEED, _POINTS = 220, 730  # pixels and points a second
_FIRST_ROCK, _BETWEEN_ROCKS = 5.0, 1.5  # seconds
_SWIPE = 50  # pixels
_BUTTON = (300, 300, 500, 370)  # left, top, right, bottom
_MENUS = {"title": ("LANES", "Play", (40, 60, 120)), "game_over": ("OUCH!", "Again", (120, 40, 40))}


class Lanes:
    def __init__(self, random: np.random.Generator, now: float) -> None:
        self._random = random
        self._now = self._began = now
        self.screen = "title"
        self._lane = 1
        self._rocks: list[tuple[float, int]] = []  # when each reaches the runner, and its lane
        self._came_down: float | None = None  # how far down the screen
        self._has_swiped = False

    def advance(self, now: float) -> None:
        self._now = now
        while self.screen == "running" and self._rocks[0][0] <= now:
            if self._rocks.pop(0)[1] == self._lane:
                self.screen = "game_over"
            self._add_rock()

    def hold(self, fingers: Collection[Finger]) -> None:
        if not fingers:
            self._came_down, self._has_swiped = None, False
            return
        _, y = next(iter(fingers))
        if self._came_down is None:
            self._came_down = y
        elif abs(y - self._came_down) > _SWIPE and not self._has_swiped:
            self._lane = int(np.clip(self._lane + np.sign(y - self._came_down), 0, len(_LANES) - 1))
            self._has_swiped = True

    def tap(self, finger: Finger) -> None:
        (x, y), (left, top, right, bottom) = finger, _BUTTON
        if self.screen in _MENUS and left <= x <= right and top <= y <= bottom:
            self.screen, self._began, self._lane = "running", self._now, 1
            self._rocks = [(self._now + _FIRST_ROCK, self._lane)]
            for _ in range(2):
                self._add_rock()

    def go_back(self) -> None:
        self.screen = "title"

    def draw(self) -> Array:
        image = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        if self.screen in _MENUS:
            heading, label, image[:] = _MENUS[self.screen]
            write(image, heading, (WIDTH // 2, 160), 70)
            cv2.rectangle(image, _BUTTON[:2], _BUTTON[2:], (60, 170, 70), -1)
            write(image, label, (WIDTH // 2, 335), 36)
            return image

        seconds = self._now - self._began
        image[:90], image[90:] = (25, 30, 40), (70, 75, 85)
        write(image, "LANES", (690, 45), 40)
        write(image, str(int(_POINTS * seconds)), (130, 45), 36, YELLOW)
        for x in range(-round(_SPEED * seconds) % 200 - 200, WIDTH, 200):
            for y in (215, 325):
                cv2.line(image, (x, y), (x + 90, y), (220, 220, 220), 8)
        for due, lane in self._rocks:
            place = _RUNNER + round(_SPEED * (due - self._now)), _LANES[lane]
            cv2.circle(image, place, 34, (20, 15, 10), -1)
        cv2.circle(image, (_RUNNER, _LANES[self._lane]), 26, (255, 240, 200), -1)
        return image

    def _add_rock(self) -> None:
        lane = int(self._random.integers(len(_LANES)))
        self._rocks.append((self._rocks[-1][0] + _BETWEEN_ROCKS, lane))
