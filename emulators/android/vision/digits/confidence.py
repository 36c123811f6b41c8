"""Grades a reading by each of the ways in which it could be wrong."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rollcast.emulators.android.vision.digits.generic_digits import DIGITS, generic_digit
from rollcast.emulators.android.vision.digits.glyphs import COLUMNS, ROWS, STEPS, strokes, window
from rollcast.emulators.android.vision.digits.typeface import PREFIX, SUFFIX, Typeface
from rollcast.shared.records import Array

RELIABLE = 0.85
_MIDDLE = ROWS // 2
_SURE_UNIT = 0.87  # a fit


class GlyphMatch(NamedTuple):
    position: int
    name: str
    fit: float


@dataclass(frozen=True)
class Row:
    """What was found along a strip, from left to right."""

    strip: Array
    fits: Array  # [position, glyph], the digits first
    matches: list[GlyphMatch]  # the digits, with any prefix and suffix
    digits: list[GlyphMatch]
    signs: list[GlyphMatch]

    @property
    def text(self) -> str:
        return "".join(match.name for match in sorted(self.digits + self.signs))


class Confidence:
    def __init__(self, face: Typeface) -> None:
        self._face, self._spacing = face, face.spacing
        self._taught = [digit for digit in DIGITS if digit in face.glyphs]
        # Where even the samples fit poorly, scenery dims digits, so fainter strokes are suspect.
        self._wariness = 1.0 if face.fit > 0.95 else 1.7
        untaught = [digit for digit in DIGITS if digit not in face.glyphs]
        self._departures = {
            digit: np.stack([_departure(digit, other) for other in untaught])
            for digit in self._taught
            if untaught
        }

    def grades(self, row: Row) -> dict[str, float]:
        """Each is `RELIABLE` or more if the reading passes."""
        foreground = strokes(row.strip * self._wariness)[:, COLUMNS // 2 * STEPS :]
        worst = min(match.fit for match in row.digits + row.signs)
        # An untaught digit has no template to outdo its lookalike, so the fit must be closer.
        enough = 0.87 if self._departures else 0.79
        if self._departures and self._spacing.has_narrow_one:
            # Any upright of an untaught digit is much like a narrow 1.
            worst = min([worst, *(one.fit - 0.06 for one in row.digits if one.name == "1")])
        return {
            "fit": _grade(worst, 0.6, enough, 0.97),
            "margin": _grade(self._margin(row) - 0.4 * max(0.86 - worst, 0), 0.0, 0.02, 0.08),
            "untaught": _grade(self._likeness_to_untaught(row), 0.8, 0.3, 0.1),
            "stray": _grade(self._stray_rows(row, foreground), 10.0, 5.0, 1.0),
            "minus": 0.5 if self._has_unread_minus(row, foreground) else 1.0,
            "spacing": 1.0 if self._is_well_spaced(row) else 0.4,
            "unit": 1.0 if self._ends_as_taught(row) else 0.6,
            "edge": 1.0 if self._is_clear_of_edges(row) else 0.5,
        }

    def is_legible(self, row: Row) -> bool:
        """Whether every glyph in the row was read, and read clearly."""
        grades = self.grades(row)
        return min(grades["fit"], grades["stray"], grades["spacing"]) >= RELIABLE

    def _margin(self, row: Row) -> float:
        """The least by which a digit beats every other digit in its place."""
        if len(self._taught) == 1:
            return 1.0
        nearby = np.add.outer(
            [digit.position for digit in row.digits], np.arange(-STEPS, STEPS + 1)
        )
        fits = row.fits.take(nearby, axis=0, mode="clip")[..., : len(self._taught)]
        ranked = np.sort(fits.max(axis=1), axis=1)
        return float((ranked[:, -1] - ranked[:, -2]).min())

    def _likeness_to_untaught(self, row: Row) -> float:
        """How far any digit has gone from its template towards one that was never taught."""
        if not self._departures:
            return 0.0
        likeness = 0.0
        for position, name, _ in row.digits:
            residual = window(row.strip, position) - self._face.glyphs[name].picture
            likeness = max(likeness, float((self._departures[name] @ residual.ravel()).max()))
        return likeness

    def _stray_rows(self, row: Row, foreground: Array) -> float:
        """Of a digit's 11 rows, how many hold strokes in a gap where one could have been missed."""
        spacing, pitch = self._spacing, self._spacing.pitch
        gaps = []
        for before, after in pairwise(row.matches):
            if before.name == PREFIX:
                usual = pitch
            elif after.name == SUFFIX:
                usual = self._face.unit_gap
            else:
                usual = spacing.group_gap or 1.3 * pitch
            # A narrow 1 can hide in a gap that is no wider than a separator's.
            could_hide_one = after.name != SUFFIX and spacing.has_narrow_one
            widest = 1.2 * pitch if could_hide_one else usual + pitch / 2
            if self._distance(before, after) > widest:
                gaps.append((self._edge(before, 0.6), self._edge(after, -0.6)))
        first, last = row.matches[0], row.matches[-1]
        if first.name != PREFIX:
            start = min([first, *row.signs])
            farthest = start.position - self._reach_before(row) - 0.4 * pitch
            gaps.append((farthest, self._edge(start, -0.55)))
        if last.name != SUFFIX:
            reach = max(spacing.group_gap or 1.5 * pitch, pitch)
            gaps.append((self._edge(last, 0.55), last.position + reach + 0.4 * pitch))
        body = foreground[_MIDDLE - 5 : _MIDDLE + 6]
        parts = [body[:, max(int(start), 0) : max(int(end), 0)] for start, end in gaps]
        return max((float(part.max(axis=1, initial=0).sum()) for part in parts), default=0.0)

    def _edge(self, match: GlyphMatch, widths: float) -> float:
        return match.position + widths * self._spacing.width(match.name)

    def _distance(self, before: GlyphMatch, after: GlyphMatch) -> float:
        """As it would be if neither were narrow."""
        return after.position - before.position + self._spacing.saving(before.name, after.name)

    def _has_unread_minus(self, row: Row, foreground: Array) -> bool:
        """A level stroke at half height before the number, with nothing over or under it."""
        first, pitch = row.matches[0], self._spacing.pitch
        if first.name == PREFIX or any(sign.name == "-" for sign in row.signs):
            return False
        start, end = (max(int(first.position - share * pitch), 0) for share in (1.3, 0.55))
        lengths = foreground[_MIDDLE - 5 : _MIDDLE + 6, start:end].sum(axis=1) / STEPS
        return bool(lengths[4:9].max() > 2 and lengths[:3].sum() + lengths[-1] < 0.5)

    def _is_well_spaced(self, row: Row) -> bool:
        """A gap that neither groups thousands nor holds the point is a digit that was missed."""
        pitch = self._spacing.pitch
        widest = (self._spacing.group_gap or 1.75 * pitch) + 0.45 * pitch
        point = next((sign.position for sign in row.signs if sign.name == "."), None)
        whole = sum(point is None or digit.position < point for digit in row.digits)
        for index, (before, after) in enumerate(pairwise(row.digits), 1):
            if index == whole:
                limit = 2.3 * pitch
            else:
                limit = widest if index < whole and (whole - index) % 3 == 0 else 1.3 * pitch
            if self._distance(before, after) > limit:
                return False
        return True

    def _ends_as_taught(self, row: Row) -> bool:
        """Without its unit close behind, a number may have lost digits, or changed its scale."""
        if SUFFIX not in self._face.glyphs:
            return True
        last, farthest = row.matches[-1], self._face.unit_gap + 0.5 * self._spacing.pitch
        if self._departures and last.fit < _SURE_UNIT:
            return False  # an untaught digit can pass for a unit
        return last.name == SUFFIX and self._distance(row.digits[-1], last) <= farthest

    def _is_clear_of_edges(self, row: Row) -> bool:
        """Whether one more digit would show, unless the samples came as near to the edge."""
        pitch, (left, right) = self._spacing.pitch, self._face.room
        first, last = row.matches[0], row.matches[-1]
        needed_left = min(self._reach_before(row) - pitch / 2, left - STEPS)
        needed_right = min((self._spacing.group_gap or 1.5 * pitch) - pitch / 2, right - STEPS)
        return (first.name == PREFIX or self._edge(first, -0.5) >= needed_left) and (
            last.name == SUFFIX or len(row.fits) - self._edge(last, 0.5) >= needed_right
        )

    def _reach_before(self, row: Row) -> float:
        """How far off a digit before the first would be: over a separator, after a full group."""
        point = next((sign.position for sign in row.signs if sign.name == "."), np.inf)
        if sum(digit.position < point for digit in row.digits) % 3 and "." not in self._face.glyphs:
            return self._spacing.pitch
        return self._spacing.group_gap or 1.5 * self._spacing.pitch


def _departure(digit: str, other: str) -> Array:
    """Weights that give 0 for `digit` less its own template, and 1 for `other` less the same."""
    difference = (generic_digit(other, 2).picture - generic_digit(digit, 2).picture).ravel()
    weights: Array = difference / (difference @ difference)
    return weights


def _grade(measure: float, hopeless: float, enough: float, perfect: float) -> float:
    beyond = (measure - enough) / (perfect - enough)
    if beyond >= 0:
        return RELIABLE + (1 - RELIABLE) * min(beyond, 1.0)
    return RELIABLE * max((measure - hopeless) / (enough - hopeless), 0.0)
