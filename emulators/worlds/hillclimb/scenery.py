"""Draws a race, with the car always at the same place on the screen."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from rollcast.emulators.worlds.hillclimb import race as car
from rollcast.emulators.worlds.hillclimb.race import Race
from rollcast.shared.records import Array

WIDTH, HEIGHT = 800, 480
SCALE = 32  # pixels to the metre
CAR_AT = (240, 190)

Colour = tuple[int, int, int]

_SKY, _CLOUD = (160, 210, 250), (236, 244, 252)
_GRASS, _SOIL, _STONE = (70, 160, 50), (140, 96, 56), (170, 128, 84)
_PAINT, _TYRE, _HUB, _SKIN = (215, 50, 40), (14, 14, 16), (60, 60, 66), (245, 200, 150)
_CAN, _CAN_LABEL = (190, 20, 30), (255, 255, 255)

_FRACTION_BITS = 4  # OpenCV draws at sixteenths of a pixel, so that motion is smooth
_EMPTY_SKY = np.full((HEIGHT, WIDTH, 3), _SKY, np.uint8)
_CLOUD_GAP = 330  # pixels


def draw(race: Race) -> Array:
    view = _View(race)
    _draw_clouds(view, race)
    _draw_ground(view, race)
    for x in race.cans:
        if view.left - 1 < x < view.right + 1:
            y = race.hills.height(x) + 0.5
            view.polygon([(x - 0.4, y), (x + 0.4, y), (x + 0.4, y + 1), (x - 0.4, y + 1)], _CAN)
            view.disc((x, y + 0.5), 0.2, _CAN_LABEL)
    _draw_car(view, race)
    return view.image


class _View:
    """An image that is drawn on in metres."""

    def __init__(self, race: Race) -> None:
        self.image = _EMPTY_SKY.copy()
        x, y = race.chassis.position
        self.left, self.top = x - CAR_AT[0] / SCALE, y + CAR_AT[1] / SCALE
        self.right, self.bottom = self.left + WIDTH / SCALE, self.top - HEIGHT / SCALE

    def polygon(self, points: Iterable[tuple[float, float]], colour: Colour) -> None:
        corners = np.array([self._at(*point) for point in points], np.int32)
        cv2.fillPoly(self.image, [corners], colour, cv2.LINE_8, _FRACTION_BITS)

    def disc(self, centre: tuple[float, float], radius: float, colour: Colour) -> None:
        size = int(radius * SCALE * 2**_FRACTION_BITS)
        cv2.circle(self.image, self._at(*centre), size, colour, -1, cv2.LINE_8, _FRACTION_BITS)

    def _at(self, x: float, y: float) -> tuple[int, int]:
        unit = SCALE * 2**_FRACTION_BITS
        return int((x - self.left) * unit), int((self.top - y) * unit)


def _draw_clouds(view: _View, race: Race) -> None:
    """They drift, so the picture changes even while the car stands."""
    shift = 0.2 * SCALE * view.left + 9 * race.seconds
    first = math.floor(shift / _CLOUD_GAP)
    for number in range(first, first + WIDTH // _CLOUD_GAP + 3):
        centre = (int(number * _CLOUD_GAP - shift), 30 + number * 37 % 50)
        cv2.ellipse(view.image, centre, (50 + number * 13 % 30, 16), 0, 0, 360, _CLOUD, -1)


def _draw_ground(view: _View, race: Race) -> None:
    seen = race.hills.between(view.left, view.right)
    surface = list(zip(race.hills.xs[seen].tolist(), race.hills.ys[seen].tolist(), strict=True))
    under_grass = [(x, y - 0.35) for x, y in surface]
    floor = min(view.bottom, *(y for _, y in under_grass)) - 1
    view.polygon([*under_grass, (surface[-1][0], floor), (surface[0][0], floor)], _SOIL)
    view.polygon([*surface, *reversed(under_grass)], _GRASS)
    for x, y in surface:
        scatter = int(x) * 2_654_435_761 % 1_000 / 1_000
        view.disc((x, y - 1.2 - 9 * scatter), 0.15 + 0.3 * (scatter * 7 % 1), _STONE)


def _draw_car(view: _View, race: Race) -> None:
    place = race.chassis.local_to_world
    view.disc(place(car.HEAD), car.HEAD_RADIUS, _SKIN)
    view.polygon(map(place, [(-0.45, 0.3), (0.05, 0.3), (0, 0.62), (-0.4, 0.62)]), _HUB)
    view.polygon(map(place, car.BODY), _PAINT)
    for wheel in race.wheels:
        view.disc(wheel.position, car.WHEEL_RADIUS, _TYRE)
        view.disc(wheel.local_to_world((0.22, 0)), 0.1, _HUB)
