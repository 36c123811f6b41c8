"""Notices a dialog over a play screen that is still recognised round it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rollcast.shared.records import Array

_CHANGE = 24  # less than this is the video's own flicker
_LEAST_AREA, _LEAST_FILL = 0.04, 0.75  # of the picture, and of its own box
_JUMP_FACTOR = 2.5  # over the share of that box that usually changes in a step
_STILL, _GONE = 0.1, 0.4  # shares of the box that have changed
_RIM = 3  # pixels of a thumbnail
_GAPS = np.ones((5, 5), np.uint8)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_RECTANGULAR = 0.93  # the share of its box that an outline encloses, allowing for round corners

COVERED = "something unknown over the game"


@dataclass(frozen=True)
class Overlay:
    """A box of a thumbnail, and the picture that it came with."""

    box: tuple[slice, slice]
    picture: Array

    def stands_in(self, small: Array) -> bool:
        return bool(self._changed(small).mean() < _STILL)

    def is_gone_from(self, small: Array) -> bool:
        """By its rim, since what it shows may change."""
        changed = self._changed(small)
        is_rim = np.ones(changed.shape, bool)
        is_rim[_RIM:-_RIM, _RIM:-_RIM] = False
        return bool(changed[is_rim].mean() > _GONE) and not self.is_outlined_in(small)

    def is_outlined_in(self, small: Array) -> bool:
        """Whether some box is still there, as when one dialog has replaced another."""
        rows, columns = self.box
        sides = []
        for picture, across, along in (
            (small, rows, columns),
            (small.swapaxes(0, 1), columns, rows),
        ):
            for edge in (across.start, across.stop - 1):
                lines = picture.take([edge - _RIM, edge + _RIM], axis=0, mode="clip")[:, along]
                sides.append(_changes(lines[:1], lines[1:]).mean())
        return bool(np.mean(sides) > _LEAST_FILL)

    def _changed(self, small: Array) -> Array:
        return _changes(small[self.box], self.picture[self.box])


def panel_in(small: Array, samples: Sequence[Array]) -> Overlay | None:
    """A rectangle midway across the picture, as dialogs are, that no sample of play has."""
    edges = _changes(cv2.dilate(small, _NEIGHBOURS), cv2.erode(small, _NEIGHBOURS))
    contours, _ = cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        x, y, width, height = cv2.boundingRect(contour)
        is_large = width * height >= _LEAST_AREA * edges.size
        is_centred = abs(2 * x + width - edges.shape[1]) <= _RIM
        enclosed = _RECTANGULAR * (width - 1) * (height - 1)
        if is_large and is_centred and cv2.contourArea(contour) >= enclosed:
            panel = Overlay(np.s_[y : y + height, x : x + width], small)
            if panel.is_outlined_in(small) and not any(map(panel.is_outlined_in, samples)):
                return panel
    return None


class OverlayDetector:
    """A dialog replaces a solid box of the picture at once, or fades or slides in as a panel."""

    def __init__(self, small: Array, samples: Sequence[Array]) -> None:
        """`samples` are thumbnails of the play screen."""
        self._last, self._samples = small, samples
        self._usual: Array = np.zeros(small.shape[:2], np.float32)  # how often each pixel changes

    def suspect(self, small: Array) -> Overlay | None:
        """It is a dialog only if it then stands still."""
        before = self._last
        if overlay := self._sudden_box(small):
            return overlay
        panel = panel_in(small, self._samples)
        return panel if panel and panel.stands_in(before) else None

    def _sudden_box(self, small: Array) -> Overlay | None:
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
    is_same = cv2.inRange(cv2.absdiff(first, second), (0,) * 3, (_CHANGE,) * 3)
    changes: Array = (is_same == 0).astype(np.uint8)
    return changes
