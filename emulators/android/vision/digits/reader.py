"""Reads a number off a HUD, with glyphs learnt from a few crops whose numbers were typed in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Self

import numpy as np

from rollcast.emulators.android.vision.digits.alignment import LabelledSample
from rollcast.emulators.android.vision.digits.borrowing import borrow_digits
from rollcast.emulators.android.vision.digits.confidence import (
    RELIABLE,
    Confidence,
    GlyphMatch,
    Row,
)
from rollcast.emulators.android.vision.digits.foreground import Hsv
from rollcast.emulators.android.vision.digits.generic_digits import DIGITS
from rollcast.emulators.android.vision.digits.glyphs import Matcher, likeness
from rollcast.emulators.android.vision.digits.typeface import PREFIX, SUFFIX, Typeface, learn
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

__all__ = ["RELIABLE", "DigitReader", "Hsv", "Number", "Sample"]

_TYPED = re.compile(r"[^\d.-]*?(-?)([0-9]+(?:[\s,'][0-9]+)*)(?:\.([0-9]+))?\D*")
# The fits above which a match is a glyph at all, is no scenery, and needs no second look.
_FAINTEST, _CLEAR, _CLOSE = 0.72, 0.85, 0.86
# Two digits whose glyphs fit each other this well are one.
_TWINS = 0.95
_SMALLEST_CROP = 6


@dataclass(frozen=True)
class Sample:
    name: str
    crop: Array
    text: str  # as typed: "493m", "54 230", "12.5". The unit and the separators may be left out.


@dataclass(frozen=True)
class Number:
    value: float | None
    confidence: float
    text: str


_NOTHING = Number(None, 0.0, "")


class DigitReader:
    """Finds the row, takes the best matches along it, then looks for reasons to doubt them."""

    def __init__(self, face: Typeface) -> None:
        self._face = face
        glyphs, spacing = self._face.glyphs, self._face.spacing
        self.missing = "".join(digit for digit in DIGITS if digit not in glyphs)
        self._digits = Matcher([glyphs[digit] for digit in DIGITS if digit in glyphs])
        self._all = Matcher(list(glyphs.values()))
        large = [name for name in glyphs if name not in ".-"]
        self._large = [self._all.names.index(name) for name in large]
        # The upright of a "k" or an "m" fits a 1 well, so a unit wins a close call. So does a
        # whole digit, against a narrow 1 on one of its uprights.
        narrowness = 1 - spacing.width("1") / spacing.pitch
        favours = {SUFFIX: 0.05, "1": -0.15 * narrowness}
        self._favour = np.array([favours.get(name, 0.0) for name in large])
        # How near to each glyph no other can be.
        widths = [spacing.width(name) for name in large]
        self._reaches = 0.62 * np.add.outer(widths, widths) / 2
        self._confidence = Confidence(self._face)

    @classmethod
    def from_samples(cls, samples: Sequence[Sample], colour: tuple[Hsv, Hsv] | None = None) -> Self:
        """Raises UserError, naming a sample, if their texts and pictures disagree."""
        if not samples:
            raise UserError("digits are learnt from samples, and there are none")
        labelled = [_labelled(sample) for sample in samples]
        reader = cls(learn(labelled, colour))
        reader._check_readings(labelled)
        reader._check_twins(labelled)
        return reader

    def with_digits_of(self, other: Self) -> Self:
        """Knows the other's digits too, if both read one font, at whatever size and colour."""
        face = borrow_digits(self._face, other._face)
        return self if face is self._face else type(self)(face)

    def read(self, crop: Array) -> Number:
        row = self._best_row(crop) if _is_picture(crop) else None
        if row is None:
            return _NOTHING
        return Number(float(row.text), min(self._confidence.grades(row).values()), row.text)

    def _check_readings(self, samples: list[LabelledSample]) -> None:
        """Reads each sample back, the least plausible first, since a slip can spoil the others."""
        ranked = [samples[index] for index in np.argsort(self._face.plausibilities)]
        for sample in ranked:
            row = self._best_row(sample.crop)
            # A digit that is merely faint is the scenery's doing, and no fault of the text.
            if row and row.text != sample.text and self._confidence.is_legible(row):
                hint = "" if sample is ranked[0] else f"; the slip may be in {ranked[0].name}"
                raise UserError(
                    f"sample {sample.name}: its text is {sample.text}, but going by all the "
                    f"samples its picture shows {row.text}{hint}"
                )

    def _check_twins(self, samples: list[LabelledSample]) -> None:
        glyphs = self._face.glyphs
        for first, second in combinations(self._digits.names, 2):
            if likeness(glyphs[first], glyphs[second]) > _TWINS:
                names = [each.name for each in samples if {first, second} & set(each.digits)]
                raise UserError(
                    f"samples {', '.join(names)}: one glyph is typed as both {first} and {second}"
                )

    def _best_row(self, crop: Array) -> Row | None:
        rectifier = self._face.rectifier
        image = rectifier.sift(self._face.foreground.of(crop))
        level = self._digits.row(rectifier.page(image))
        if level is None:
            return None
        row = self._row(rectifier.strip(image, level))
        if row and min(digit.fit for digit in row.digits) > _CLOSE:
            return row
        # Thin strokes match poorly if the row is out by a third of a pixel, and beside a lone digit
        # a unit in small letters can pull it out by a whole one.
        steps = (-0.3, 0.3, -1, 1)
        others = (self._row(rectifier.strip(image, level + step)) for step in steps)
        return max(filter(None, [row, *others]), key=_evidence, default=None)

    def _row(self, strip: Array) -> Row | None:
        fits = self._all.along(strip)
        matches = self._matches(fits)
        digits = [match for match in matches if match.name in DIGITS]
        if not digits:
            return None
        return Row(strip, fits, matches, digits, self._signs(fits, digits))

    def _matches(self, fits: Array) -> list[GlyphMatch]:
        """Digits, and the prefix and suffix that close them in, from left to right."""
        ranks = fits[:, self._large] + self._favour
        pitch = self._face.spacing.pitch
        positions = np.arange(len(ranks))[:, None]
        matches = []
        while ranks.max() > _FAINTEST:
            position, which = divmod(int(ranks.argmax()), len(self._large))
            name, fit = self._all.names[self._large[which]], fits[position, self._large[which]]
            matches.append(GlyphMatch(position, name, float(fit)))
            ranks[np.abs(positions - position) <= self._reaches[which]] = 0
        digits = [match for match in matches if match.name in DIGITS]
        if not digits:
            return []

        anchor = digits[0].position
        first = max(
            (m.position for m in matches if m.name == PREFIX and m.position < anchor), default=0
        )
        ends = (m.position for m in matches if m.name == SUFFIX and m.position > anchor)
        last = min(ends, default=len(ranks))
        # Faint matches away from the number are scenery.
        clear = [anchor] + [match.position for match in digits if match.fit > _CLEAR]
        return sorted(
            match
            for match in matches
            if first <= match.position <= last
            and (match.name in DIGITS or match.position == (first, last)[match.name == SUFFIX])
            and any(abs(match.position - position) < 2.3 * pitch for position in clear)
        )

    def _signs(self, fits: Array, digits: list[GlyphMatch]) -> list[GlyphMatch]:
        """Signs are small enough to match anywhere, so they are sought only where they belong."""
        pitch, first = self._face.spacing.pitch, digits[0].position
        spans = {
            "-": [(first - 1.4 * pitch, first - 0.55 * pitch)],
            ".": [
                (before.position + 0.45 * pitch, after.position - 0.45 * pitch)
                for before, after in pairwise(digits)
                if after.position - before.position > 1.1 * pitch
            ],
        }
        signs = []
        for name in spans.keys() & self._face.glyphs.keys():
            column = fits[:, self._all.names.index(name)]
            positions = [
                p for start, end in spans[name] for p in range(max(int(start), 0), int(end))
            ]
            if positions and column[position := positions[column[positions].argmax()]] > _FAINTEST:
                signs.append(GlyphMatch(position, name, float(column[position])))
        return signs


def _evidence(row: Row) -> float:
    return sum(digit.fit - _FAINTEST for digit in row.digits)


def _is_picture(crop: Array) -> bool:
    return crop.ndim == 3 and crop.shape[2] == 3 and min(crop.shape[:2]) >= _SMALLEST_CROP


def _labelled(sample: Sample) -> LabelledSample:
    typed = _TYPED.fullmatch(sample.text.strip().replace("−", "-"))
    if typed is None:
        raise UserError(f"sample {sample.name}: {sample.text!r} is not a number")
    if not _is_picture(sample.crop):
        raise UserError(f"sample {sample.name}: its picture is too small to hold a number")
    whole, fraction = re.sub(r"\D", "", typed[2]), typed[3] or ""
    point = len(whole) if fraction else None
    return LabelledSample(sample.name, sample.crop, whole + fraction, point, bool(typed[1]))
