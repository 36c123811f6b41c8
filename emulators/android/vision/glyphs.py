"""Matches templates against an image in which digits stand upright at a standard size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from rollcast.shared.records import Array

# A template's window, in standard pixels. A digit fills about 12 by 8 in the middle of it.
ROWS, COLUMNS = 17, 15
# Along the row, a template is tried at this many places to a standard pixel.
STEPS = 3
# A digit whose middle is nearer than this to the top or bottom of the crop is cut off.
_MARGIN = 4


@dataclass(frozen=True)
class Lens:
    """How many of the crop's pixels go to a standard pixel, and how far the digits lean."""

    down: float
    across: float
    slant: float

    def soften(self, image: Array) -> Array:
        """Blurs away the detail that would alias."""
        sigma_x, sigma_y = (0.45 * max(scale, 1.0) for scale in (self.across, self.down))
        return cv2.GaussianBlur(image, (0, 0), sigma_x, sigmaY=sigma_y)

    def page(self, image: Array) -> Array:
        """The whole image, padded so that a window fits round every place a digit could be."""
        rows = max(math.ceil(len(image) / self.down) - 2 * _MARGIN, 1)
        return self._warp(image, 0.0, rows, 1)

    def strip(self, image: Array, row: float) -> Array:
        """One row of the page's windows, which may lie between two, at `STEPS` times the width."""
        return self._warp(image, row, 1, STEPS)

    def _warp(self, image: Array, row: float, rows: int, steps: int) -> Array:
        top = (row + _MARGIN - ROWS // 2) * self.down
        left = -(COLUMNS // 2) * self.across - self.slant * (top - len(image) / 2)
        to_crop = np.array(
            [[self.across / steps, -self.slant * self.down, left], [0.0, self.down, top]]
        )
        columns = math.ceil(image.shape[1] / self.across) + COLUMNS - 1
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if steps > 1 else cv2.INTER_LINEAR)
        return cv2.warpAffine(image, to_crop, (columns * steps, rows + ROWS - 1), flags=flags)


@dataclass(frozen=True)
class Glyph:
    """A template, and the weight of each pixel: none where the background shows."""

    name: str
    picture: Array
    weights: Array


def window(strip: Array, place: int) -> Array:
    """What a template at a place on a strip lies over."""
    return strip[:, place : place + COLUMNS * STEPS : STEPS]


class Matcher:
    """Tries every glyph at every place with two matrix products."""

    def __init__(self, glyphs: Sequence[Glyph]) -> None:
        self.names = [glyph.name for glyph in glyphs]
        pictures = np.stack([glyph.picture.ravel() for glyph in glyphs], axis=1)
        weights = np.stack([glyph.weights.ravel() for glyph in glyphs], axis=1)
        weights = weights / np.maximum(weights.sum(axis=0), 1e-6)
        centred = pictures - (weights * pictures).sum(axis=0)
        self._weights = weights.astype(np.float32)
        self._kernels = (weights * centred).astype(np.float32)
        self._variances = (weights * centred**2).sum(axis=0).astype(np.float32) + 1e-6

    def fits(self, image: Array, steps: int = 1) -> Array:
        """[row, place, glyph]: 1 for a perfect match, less as the shape or the contrast differs."""
        covariances, variances = self._moments(image, steps)
        fits: Array = 2 * covariances / (variances + self._variances)
        return fits

    def correlations(self, image: Array) -> Array:
        """As `fits`, at any contrast that stands clear of noise."""
        covariances, variances = self._moments(image, 1)
        correlations: Array = covariances / np.sqrt((variances + 0.003) * self._variances)
        return correlations

    def _moments(self, image: Array, steps: int) -> tuple[Array, Array]:
        places = image.shape[1] - (COLUMNS - 1) * steps
        down, across = image.strides
        bands = as_strided(image, (places, len(image), COLUMNS), (across, down, across * steps))
        bands = np.ascontiguousarray(bands)
        windows, squares = _windows(bands), _windows(bands * bands)
        means = windows @ self._weights
        return windows @ self._kernels, squares @ self._weights - means * means


def _windows(bands: Array) -> Array:
    # In a band of a window's width, each window is one run of memory, so none is copied.
    shape = (bands.shape[1] - ROWS + 1, len(bands), ROWS * COLUMNS)
    return as_strided(bands, shape, (bands.strides[1], bands.strides[0], bands.itemsize))


def summit(scores: Array) -> float:
    """Where the scores peak, between two indices if a parabola through the best three says so."""
    best = int(scores.argmax())
    if not 0 < best < len(scores) - 1:
        return float(best)
    before, at, after = scores[best - 1 : best + 2].tolist()
    return float(best + 0.5 * (after - before) / max(2 * at - before - after, 1e-9))


def strokes(strip: Array) -> Array:
    """What is as thin as a stroke and stands well out on both sides: no cloud, coin or shore."""
    brush = np.ones((5, 5 * STEPS), np.uint8)
    ridges = cv2.morphologyEx(strip, cv2.MORPH_TOPHAT, brush)
    clear: Array = np.clip((ridges - 0.35) * 4, 0, 1)
    return clear
