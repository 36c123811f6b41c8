"""Finds a known element, such as a button, by a picture of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from rollcast.emulators.android.game.profile import Region
from rollcast.emulators.android.vision.pictures import resized, size_of
from rollcast.shared.records import Array

_SCALES = (1.0, *np.geomspace(0.3, 2, 41))  # it may have been cut from a screen of another size
_SMALLEST = 8  # pixels
_GOOD = 0.8


@dataclass(frozen=True)
class Found:
    region: Region
    match: float

    @property
    def centre(self) -> tuple[int, int]:
        x, y, w, h = self.region
        return x + w // 2, y + h // 2


def find(template: Array, image: Array) -> Found | None:
    """By its shapes, so a patch of plain colour is found nowhere."""
    grey, wanted = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (image, template))
    best = None
    for scale in _SCALES if wanted.std() > 1 else ():
        w, h = (round(side * scale) for side in size_of(wanted))
        if min(w, h) >= _SMALLEST and w <= grey.shape[1] and h <= grey.shape[0]:
            scores = cv2.matchTemplate(grey, resized(wanted, (w, h)), cv2.TM_CCOEFF_NORMED)
            _, match, _, (x, y) = cv2.minMaxLoc(scores)
            if match > (best.match if best else _GOOD):
                best = Found((x, y, w, h), match)
    return best
