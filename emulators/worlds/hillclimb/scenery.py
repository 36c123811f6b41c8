"""Draws a race, with the car always at the same place on the screen."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import ArrayLike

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
_UNIT = SCALE * 2**_FRACTION_BITS
_FLIP = np.array([_UNIT, -_UNIT])
_TORSO = ((-0.45, 0.3), (0.05, 0.3), (0, 0.62), (-0.4, 0.62))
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
            view.discs([(x, y + 0.5)], [0.2], _CAN_LABEL)
    _draw_car(view, race)
    return view.image


class _View:
    """An image that is drawn on in metres."""

    def __init__(self, race: Race) -> None:
        self.image = _EMPTY_SKY.copy()
        x, y = race.chassis.position
        self.left, self.top = x - CAR_AT[0] / SCALE, y + CAR_AT[1] / SCALE
        self.right, self.bottom = self.left + WIDTH / SCALE, self.top - HEIGHT / SCALE

    def polygon(self, points: ArrayLike, colour: Colour) -> None:
        cv2.fillPoly(self.image, [self._at(points)], colour, cv2.LINE_8, _FRACTION_BITS)

    def discs(self, centres: ArrayLike, radii: Iterable[float], colour: Colour) -> None:
        for centre, radius in zip(self._at(centres).tolist(), radii, strict=True):
            size = int(radius * _UNIT)
            cv2.circle(self.image, centre, size, colour, -1, cv2.LINE_8, _FRACTION_BITS)

    def _at(self, points: ArrayLike) -> Array:
        pixels: Array = (np.subtract(points, (self.left, self.top)) * _FLIP).astype(np.int32)
        return pixels


def _draw_clouds(view: _View, race: Race) -> None:
    """They drift, so the picture changes even while the car stands."""
    shift = 0.2 * SCALE * view.left + 9 * race.seconds
    first = math.floor(shift / _CLOUD_GAP)
    for number in range(first, first + WIDTH // _CLOUD_GAP + 3):
        centre = (int(number * _CLOUD_GAP - shift), 30 + number * 37 % 50)
        cv2.ellipse(view.image, centre, (50 + number * 13 % 30, 16), 0, 0, 360, _CLOUD, -1)


def _draw_ground(view: _View, race: Race) -> None:
    seen = race.hills.between(view.left, view.right)
    xs, ys = race.hills.xs[seen], race.hills.ys[seen]
    surface, under_grass = np.column_stack([xs, ys]), np.column_stack([xs, ys - 0.35])
    floor = min(view.bottom, ys.min()) - 1
    view.polygon(np.vstack([under_grass, (xs[-1], floor), (xs[0], floor)]), _SOIL)
    view.polygon(np.vstack([surface, under_grass[::-1]]), _GRASS)
    scatter = xs * 0.618_034 % 1
    stones = np.column_stack([xs, ys - 1.2 - 9 * scatter])
    view.discs(stones, (0.15 + 0.3 * (scatter * 7 % 1)).tolist(), _STONE)


def _draw_car(view: _View, race: Race) -> None:
    cos, sin = race.chassis.rotation_vector
    turn, origin = np.array([[cos, sin], [-sin, cos]]), np.array(race.chassis.position)
    view.discs([car.HEAD] @ turn + origin, [car.HEAD_RADIUS], _SKIN)
    view.polygon(_TORSO @ turn + origin, _HUB)
    view.polygon(car.BODY @ turn + origin, _PAINT)
    axles = np.array([wheel.position for wheel in race.wheels])
    view.discs(axles, [car.WHEEL_RADIUS] * 2, _TYRE)
    view.discs(axles + 0.22 * np.array([w.rotation_vector for w in race.wheels]), [0.1] * 2, _HUB)
