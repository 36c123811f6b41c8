"""Digits of no font in particular, which find the typed number in a sample before any is learnt."""

from functools import cache

import cv2
import numpy as np

from rollcast.emulators.android.vision.digits.glyphs import COLUMNS, ROWS, Glyph
from rollcast.shared.records import Array

DIGITS = "0123456789"

# Pen strokes through points "xy" on a grid 6 wide and 10 (a) high.
_STROKES = {
    "0": "30 11 04 06 19 3a 59 66 64 51 30",
    "1": "11 30 3a",
    "2": "01 20 40 62 54 0a 6a",
    "3": "01 20 40 62 44 25, 45 67 68 4a 2a 09",
    "4": "5a 50 40 07 67",
    "5": "50 10 15 34 55 67 59 3a 09",
    "6": "50 30 11 04 07 19 3a 59 67 55 34 06",
    "7": "00 60 2a",
    "8": "35 14 02 20 40 62 54 35 16 08 2a 4a 68 56 35",
    "9": "1a 3a 59 66 63 51 30 11 03 15 36 64",
}
_ZOOM = 5


@cache
def distances(digit: str) -> Array:
    """How far each pixel of a window is from the digit's strokes."""
    paper = np.full((ROWS * _ZOOM, COLUMNS * _ZOOM), 255, np.uint8)
    corner = np.array([COLUMNS // 2 - 3, ROWS // 2 - 5])
    for stroke in _STROKES[digit].split(","):
        points = np.array([[int(x, 16), int(y, 16)] for x, y in map(tuple, stroke.split())])
        cv2.polylines(paper, [((points + corner) * _ZOOM).astype(np.int32)], False, (0,))
    far: Array = cv2.distanceTransform(paper, cv2.DIST_L2, 5)[::_ZOOM, ::_ZOOM] / _ZOOM
    return far


def generic_digit(digit: str, thickness: float) -> Glyph:
    beyond_edge = distances(digit) - thickness / 2
    picture = np.clip(0.5 - beyond_edge / 1.5, 0, 1)
    return Glyph(digit, picture, np.clip(2.0 - beyond_edge, 0, 1))
