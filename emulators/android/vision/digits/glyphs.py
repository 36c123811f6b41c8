"""Matches templates against an image in which digits stand upright at a standard size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from rollcast.shared.records import Array

# A template's window, in standard pixels. A digit fills about 12 by 8 in the middle of it.
ROWS, COLUMNS = 15, 11
# Along the row, a template is tried at this many positions to a standard pixel.
STEPS = 3
# A digit whose middle is nearer than this to the top or bottom of the crop is cut off.
_MARGIN = 5
# No stroke is this thick.
_THICK = 5.5
# How far scenery is followed from its broad parts into narrow ones.
_FLOW = 10
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Rectifier:
    """How many of the crop's pixels go to a standard pixel, and how far the digits lean."""

    down: float
    across: float
    slant: float

    def soften(self, image: Array) -> Array:
        """Blurs away the detail that would alias."""
        sigma_x, sigma_y = (0.5 * max(scale, 1.0) for scale in (self.across, self.down))
        return cv2.GaussianBlur(image, (0, 0), sigma_x, sigmaY=sigma_y)

    def sift(self, foreground: Array) -> Array:
        """Takes away the scenery: all that is wider than a stroke, and what it flows into."""
        square = _odd(_THICK * self.down), _odd(_THICK * self.across)
        scenery = cv2.morphologyEx(foreground, cv2.MORPH_OPEN, np.ones(square, np.uint8))
        # In a tight region no part of the sky is that thick, but it runs along the top or bottom.
        run = np.ones((1, _odd(2 * COLUMNS * self.across)), np.uint8)
        edges = cv2.morphologyEx(foreground[[0, -1]], cv2.MORPH_OPEN, run)
        scenery[[0, -1]] = np.maximum(scenery[[0, -1]], edges)
        # A cloud reaches into the crook of a 7, but the outline keeps it out of the fill.
        for _ in range(round(_FLOW * self.down)):
            scenery = cv2.min(cv2.dilate(scenery, _CROSS), foreground)
        return self.soften(foreground - scenery)

    def page(self, image: Array) -> Array:
        """The whole image, padded so that a window fits wherever a digit could be."""
        rows = max(math.ceil(len(image) / self.down) - 2 * _MARGIN, 1)
        return self._warp(image, 0.0, 0.0, rows, cv2.INTER_LINEAR)

    def strip(self, image: Array, row: float) -> Array:
        """One row of the page's windows, which may lie between two, at `STEPS` times the width."""
        # Enlarging moves the first column's middle to the left, so the warp moves it back.
        narrow = self._warp(image, row, 0.5 - 0.5 / STEPS, 1, cv2.INTER_CUBIC)
        return cv2.resize(narrow, None, fx=STEPS, fy=1, interpolation=cv2.INTER_CUBIC)

    def _warp(self, image: Array, row: float, column: float, rows: int, method: int) -> Array:
        top = (row + _MARGIN - ROWS // 2) * self.down
        left = (column - COLUMNS // 2) * self.across - self.slant * (top - len(image) / 2)
        to_crop = np.array([[self.across, -self.slant * self.down, left], [0.0, self.down, top]])
        size = math.ceil(image.shape[1] / self.across) + COLUMNS - 1, rows + ROWS - 1
        return cv2.warpAffine(image, to_crop, size, flags=cv2.WARP_INVERSE_MAP | method)


@dataclass(frozen=True)
class Glyph:
    """A template, and the weight of each pixel: none where the background shows."""

    name: str
    picture: Array
    weights: Array


def _odd(length: float) -> int:
    return int(length) // 2 * 2 + 1


def positions_on(strip: Array) -> int:
    return int(strip.shape[1]) - (COLUMNS - 1) * STEPS


def window(strip: Array, position: int) -> Array:
    """What a template at a position on a strip lies over."""
    return strip[:, position : position + COLUMNS * STEPS : STEPS]


class Matcher:
    """Tries every glyph everywhere, by matrix products. Scores are [row, position, glyph]."""

    def __init__(self, glyphs: Sequence[Glyph]) -> None:
        self.names = [glyph.name for glyph in glyphs]
        pictures = np.stack([glyph.picture.ravel() for glyph in glyphs])
        weights = np.stack([glyph.weights.ravel() for glyph in glyphs])
        weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-6)
        centred = pictures - (weights * pictures).sum(axis=1, keepdims=True)
        self._weights = weights.astype(np.float32)
        self._kernels = (weights * centred).astype(np.float32)
        self._variances = (weights * centred**2).sum(axis=1).astype(np.float32) + 1e-6

    def fits(self, image: Array, steps: int = 1) -> Array:
        """1 for a perfect match, and less as the shape or the contrast differs."""
        return self._fits(_bands(image, steps))

    def correlations(self, page: Array) -> Array:
        """As `fits`, at any contrast that stands clear of noise."""
        covariances, variances = self._moments(_bands(page, 1))
        correlations: Array = covariances / np.sqrt((variances + 0.003) * self._variances)
        return correlations

    def row(self, page: Array) -> float | None:
        """The row on which the glyphs show best."""
        # Most windows hold too little foreground to be worth matching.
        inside = np.s_[ROWS // 2 : -(ROWS // 2), COLUMNS // 2 : -(COLUMNS // 2)]
        foreground = cv2.blur(strokes(page), (3, 11))[inside]
        by_row = foreground.sum(axis=1)
        rows = np.flatnonzero(by_row >= 0.7 * by_row.max())
        top, bottom = max(int(rows[0]) - 1, 0), int(rows[-1]) + 1
        positions = np.flatnonzero(foreground[top : bottom + 1].max(axis=0) > 0.05)
        if not len(positions):
            return None
        best = self._fits(_bands(page[top : bottom + ROWS], 1)[positions]).max(axis=2)
        # A high power lets a few good matches outweigh many poor ones.
        return top + summit((np.maximum(best, 0.01) ** 8).sum(axis=1) ** (1 / 8))

    def along(self, strip: Array) -> Array:
        """Fits as [position, glyph], left at 0 where there is no foreground near."""
        has_foreground = (strip.max(axis=0, keepdims=True) > 0.4).astype(np.uint8)
        near = cv2.dilate(has_foreground, np.ones((1, 4 * STEPS + 1), np.uint8))
        positions = np.flatnonzero(near[0, COLUMNS // 2 * STEPS :][: positions_on(strip)])
        fits = np.zeros((len(self.names), positions_on(strip)), np.float32).T
        if len(positions):
            fits[positions] = self._fits(_bands(strip, STEPS)[positions])[0]
        return fits

    def _fits(self, bands: Array) -> Array:
        covariances, variances = self._moments(bands)
        fits: Array = 2 * covariances / (variances + self._variances)
        return fits

    def _moments(self, bands: Array) -> tuple[Array, Array]:
        bands = np.ascontiguousarray(bands)
        means = _slide(self._weights, bands)
        return _slide(self._kernels, bands), _slide(self._weights, bands * bands) - means * means


def likeness(first: Glyph, second: Glyph) -> float:
    """The worse fit of the two ways round, as a 3 fits into an 8 and a 1 into a k."""
    return min(
        float(Matcher([one]).fits(np.pad(other.picture, 2).astype(np.float32)).max())
        for one, other in ((first, second), (second, first))
    )


def _bands(image: Array, steps: int) -> Array:
    """For each position, the image's full height at a window's width."""
    shape = image.shape[1] - (COLUMNS - 1) * steps, len(image), COLUMNS
    down, across = image.strides
    return as_strided(image, shape, (across, down, across * steps))


def _slide(kernels: Array, bands: Array) -> Array:
    # In a band each window is one run of memory, so none is copied.
    shape = bands.shape[1] - ROWS + 1, ROWS * COLUMNS, len(bands)
    windows = as_strided(bands, shape, (bands.strides[1], bands.itemsize, bands.strides[0]))
    products: Array = kernels @ windows
    return products.swapaxes(1, 2)


def summit(scores: Array) -> float:
    """Where the scores peak, between two indices if a parabola through the best three says so."""
    best = int(scores.argmax())
    if not 0 < best < len(scores) - 1:
        return float(best)
    before, at, after = scores[best - 1 : best + 2].tolist()
    return float(best + 0.5 * (after - before) / max(2 * at - before - after, 1e-9))


def strokes(strip: Array) -> Array:
    """What stands out from both its sides nearly as far as fill does from outline."""
    clear: Array = np.clip((strip - 0.5) * 5, 0, 1)
    return clear
