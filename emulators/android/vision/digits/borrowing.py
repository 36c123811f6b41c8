"""Completes a typeface with the digits of another, if the two are one font."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from rollcast.emulators.android.vision.digits.generic_digits import DIGITS
from rollcast.emulators.android.vision.digits.glyphs import COLUMNS, ROWS, STEPS, Glyph, Matcher
from rollcast.emulators.android.vision.digits.typeface import Typeface
from rollcast.shared.records import Array

# In one font, at least this many digits are in both typefaces, and each fits this well.
_SHARED, _SAME_FONT = 2, 0.93
# How each part of a distortion is varied: the width, the height, the slant and the level.
_CHANGES = np.diag([0.03, 0.02, 0.03, 0.15])
_MIDDLE = np.array([COLUMNS // 2, ROWS // 2])


def borrow_digits(face: Typeface, donor: Typeface) -> Typeface:
    """`face` itself, unless the donor is in its font and has digits that it lacks."""
    own, offered = (set(DIGITS) & each.glyphs.keys() for each in (face, donor))
    if not donor.spacing.has_narrow_one:
        # One font may have a wide 1 there and a narrow one here, which the wide would overlook.
        offered -= {"1"}
    shared = sorted((own & offered) - {"1"})  # a 1 is much the same in every font
    if len(shared) < _SHARED or offered <= own:
        return face

    def fits(distortion: Array) -> list[float]:
        return [_fit(face.glyphs[d], _distorted(donor.glyphs[d], distortion)) for d in shared]

    # Each typeface was brought to the standard size apart, and so a little differently.
    best = np.zeros(len(_CHANGES))
    for _, change in product(range(2), [*_CHANGES, *-_CHANGES]):
        best = max((best + times * change for times in range(3)), key=lambda each: sum(fits(each)))
    if min(fits(best)) < _SAME_FONT:
        return face

    borrowed = {digit: _distorted(donor.glyphs[digit], best) for digit in offered - own}
    digits_first = dict(sorted((face.glyphs | borrowed).items(), key=lambda each: _order(each[0])))
    return replace(face, glyphs=digits_first)


def _order(name: str) -> int:
    return int(name) if name in DIGITS else len(DIGITS)


def _distorted(glyph: Glyph, distortion: Array) -> Glyph:
    wider, taller, slant, lower = distortion
    linear = np.array([[1 + wider, slant], [0, 1 + taller]])
    move = np.column_stack([linear, _MIDDLE - linear @ _MIDDLE + [0, lower]])
    picture, weights = (
        cv2.warpAffine(each.astype(np.float32), move, (COLUMNS, ROWS), flags=cv2.INTER_CUBIC)
        for each in (glyph.picture, glyph.weights)
    )
    return Glyph(glyph.name, picture, weights.clip(0, None))


def _fit(glyph: Glyph, other: Glyph) -> float:
    padded = np.pad(other.picture, ((0, 0), (1, 1)))
    strip = cv2.resize(padded, None, fx=STEPS, fy=1, interpolation=cv2.INTER_CUBIC)
    return float(Matcher([glyph]).fits(strip, STEPS).max())
