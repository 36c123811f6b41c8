"""Recognises a screen by the parts of it that are the same in all its samples."""

from collections.abc import Sequence

import cv2
import numpy as np

from rollcast.emulators.android.game.profile import Region
from rollcast.emulators.android.vision.pictures import Size, resized, scaled
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

_LONG_SIDE = 200  # pixels
_STEADY = 60  # a pixel that differs more between samples says nothing
_TOLERANCE = 30  # beyond the samples' range, for video compression
_DETAIL = 70  # the difference from its surroundings that makes a pixel part of a shape
_LEAST_STEADY_SHARE = 0.1


def thumbnail(image: Array, size: Size) -> Array:
    """`size` is the profile's."""
    shrink = _LONG_SIDE / max(size)
    small = max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))
    while image.shape[1] >= 2 * small[0] and image.shape[0] >= 2 * small[1]:
        # Halving is many times quicker than shrinking by any other factor.
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return resized(image, small)


class ScreenModel:
    def __init__(
        self, name: str, thumbnails: Sequence[Array], regions: Sequence[Region], size: Size
    ) -> None:
        low, high = np.min(thumbnails, axis=0), np.max(thumbnails, axis=0)
        looked_at = np.full(low.shape[:2], not regions)
        for x, y, w, h in (scaled(region, size, low) for region in regions):
            looked_at[y : y + h, x : x + w] = True
        steady = looked_at & ((high - low).max(axis=2) <= _STEADY)
        if steady.sum() < _LEAST_STEADY_SHARE * looked_at.sum():
            raise UserError(
                f"The samples of the screen {name} have too little in common. Give it regions "
                "that never change, or make two screens of it."
            )
        # Plain colour must not be enough, or grass would pass for a green button.
        shapes = steady & (cv2.absdiff(low, cv2.medianBlur(low, 9)).max(axis=2) > _DETAIL)
        self._masks = [mask.astype(np.uint8) for mask in (steady, shapes) if mask.any()]
        # At another resolution an edge falls a little differently.
        contrast = cv2.morphologyEx(low, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        slack = _TOLERANCE + contrast.astype(int) // 4
        self._low = (low - slack).clip(0).astype(np.uint8)
        self._high = (high + slack).clip(0, 255).astype(np.uint8)

    def match(self, small: Array) -> float:
        """The share of its steady pixels that agree, or of its shapes if that is less."""
        agrees = cv2.inRange(small, self._low, self._high)
        return min(cv2.mean(agrees, mask)[0] for mask in self._masks) / 255
