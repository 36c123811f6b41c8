"""Turns colours into one channel in which a HUD's digits are bright."""

from dataclasses import dataclass

import cv2
import numpy as np

from rollcast.shared.records import Array

Hsv = tuple[int, int, int]

# Rows are brightness, redness and blueness, as weights on red, green and blue.
AXES = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]])
# Video keeps colour at half the resolution, so it says less about a stroke than brightness does.
_TRUST = np.array([1.0, 0.25, 0.25])


def within(hsv: Array, colour: tuple[Hsv, Hsv]) -> Array:
    """255 where an HSV image is in a range. A low hue above the high one wraps round red."""
    low, high = np.array(colour[0]), np.array(colour[1])
    if low[0] <= high[0]:
        return cv2.inRange(hsv, low, high)
    below_red = cv2.inRange(hsv, low, np.array([179, *high[1:]]))
    return cv2.bitwise_or(below_red, cv2.inRange(hsv, np.array([0, *low[1:]]), high))


@dataclass(frozen=True)
class Foreground:
    """A linear map, so that a stroke between two pixels keeps its weight and its place."""

    weights: Array
    offset: float

    @classmethod
    def between(cls, fill: Array, outline: Array) -> "Foreground":
        """The map that takes the fill's colour to 1 and the outline's to 0."""
        weights = (AXES @ (fill - outline) * _TRUST) @ AXES
        weights /= max(float(weights @ (fill - outline)), 1.0)
        return cls(weights, -float(weights @ outline))

    def scaled(self, gain: float) -> "Foreground":
        return Foreground(self.weights * gain, self.offset * gain)

    def of(self, crop: Array) -> Array:
        return cv2.transform(crop.astype(np.float32), np.append(self.weights, self.offset)[None])
