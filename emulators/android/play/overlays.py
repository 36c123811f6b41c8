"""Notices a dialog over a play screen that is still recognised round it."""

from dataclasses import dataclass

import cv2
import numpy as np

from rollcast.shared.records import Array

_CHANGE = 24  # less than this is the video's own flicker
_LEAST_AREA, _LEAST_FILL = 0.04, 0.75  # of the picture, and of its own box
_JUMP_FACTOR = 2.5  # over the share of that box that usually changes in a step
_STILL, _GONE = 0.1, 0.4  # shares of the box that have changed
_GAPS = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Overlay:
    """A box of a thumbnail, and the picture that it came with."""

    box: tuple[slice, slice]
    picture: Array

    def stands_in(self, small: Array) -> bool:
        return self._changed(small) < _STILL

    def is_gone_from(self, small: Array) -> bool:
        return self._changed(small) > _GONE

    def _changed(self, small: Array) -> float:
        return float(_changes(small[self.box], self.picture[self.box]).mean())


class OverlayDetector:
    """A dialog replaces a solid box of the picture at once, where play changes it bit by bit."""

    def __init__(self, small: Array) -> None:
        self._last = small
        self._usual: Array = np.zeros(small.shape[:2], np.float32)  # how often each pixel changes

    def suspect(self, small: Array) -> Overlay | None:
        """It is a dialog only if it then stands still."""
        changed, self._last = _changes(small, self._last), small
        usual, self._usual = self._usual, self._usual + (changed - self._usual) / 4
        if changed.mean() < _LEAST_AREA * _LEAST_FILL:
            return None
        solid = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, _GAPS)
        # What moves beside a dialog is thin, and must not widen its box.
        solid = cv2.morphologyEx(solid, cv2.MORPH_OPEN, _GAPS, iterations=2)
        boxes = cv2.connectedComponentsWithStats(solid)[2][1:].tolist()
        x, y, width, height, area = max(boxes, key=lambda box: box[4], default=(0, 0, 1, 1, 0))
        box = np.s_[y : y + height, x : x + width]
        is_a_box = area >= max(_LEAST_AREA * changed.size, _LEAST_FILL * width * height)
        is_sudden = changed[box].mean() > _JUMP_FACTOR * usual[box].mean()
        return Overlay(box, small) if is_a_box and is_sudden else None


def _changes(first: Array, second: Array) -> Array:
    changes: Array = (cv2.absdiff(first, second).max(axis=2) > _CHANGE).astype(np.uint8)
    return changes
