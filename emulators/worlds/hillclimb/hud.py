"""The distance, the fuel dial and the pedals, drawn over a race."""

import functools
import math

import cv2
import numpy as np

from rollcast.emulators.worlds.hillclimb import scenery
from rollcast.emulators.worlds.hillclimb.lettering import YELLOW, grouped, write
from rollcast.emulators.worlds.hillclimb.race import Race
from rollcast.shared.records import Array

PEDALS = {1: (750, 430), -1: (55, 420)}
PEDAL_REACH = (48, 48)

_DIAL, _DIAL_RADIUS = (400, 440), 38
_EMPTY, _FULL = 165, -15  # degrees
_FACE, _RIM, _NEEDLE = (44, 46, 54), (205, 208, 214), (235, 30, 30)


def draw(race: Race, pedal: int = 0) -> Array:
    image = scenery.draw(race)
    write(image, f"{grouped(int(race.distance))}m", (300, 437), 17, YELLOW)

    cv2.circle(image, _DIAL, _DIAL_RADIUS, _FACE, -1)
    cv2.circle(image, _DIAL, _DIAL_RADIUS, _RIM, 3)
    for quarter in range(5):
        cv2.line(image, _on_dial(quarter / 4, 31), _on_dial(quarter / 4, 36), _RIM, 2, shift=4)
    cv2.line(image, _on_dial(0, 0), _on_dial(race.fuel, 32), _NEEDLE, 3, cv2.LINE_AA, shift=4)
    cv2.circle(image, _DIAL, 4, _RIM, -1)

    for own, (x, y) in PEDALS.items():
        face = _pedal("GAS" if own == 1 else "BRAKE", is_down=pedal == own)
        image[y - 44 : y + 44, x - 42 : x + 42] = face
    return image


@functools.cache
def _pedal(label: str, *, is_down: bool) -> Array:
    face = np.full((88, 84, 3), _RIM, np.uint8)
    face[4:-4, 4:-4] = _FACE
    write(face, label, (42, 30), 18)
    cv2.circle(face, (42, 64), 9, YELLOW if is_down else _RIM, -1)
    return face


def _on_dial(level: float, radius: float) -> tuple[int, int]:
    """In sixteenths of a pixel."""
    angle = math.radians(_EMPTY + level * (_FULL - _EMPTY))
    x, y = _DIAL[0] + radius * math.cos(angle), _DIAL[1] - radius * math.sin(angle)
    return round(16 * x), round(16 * y)
