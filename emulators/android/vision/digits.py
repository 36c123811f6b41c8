"""Reads a number off a HUD, with glyphs learnt from a few crops whose numbers were typed in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rollcast.emulators.android.vision.alignment import Lesson
from rollcast.emulators.android.vision.glyphs import COLUMNS, STEPS, Matcher, strokes, summit
from rollcast.emulators.android.vision.ink import Hsv
from rollcast.emulators.android.vision.skeletons import DIGITS
from rollcast.emulators.android.vision.typeface import PREFIX, SUFFIX, learn
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

__all__ = ["RELIABLE", "DigitReader", "Hsv", "Number", "Sample"]

RELIABLE = 0.85

_TYPED = re.compile(r"[^\d.-]*?(-?)([0-9]+(?:[\s,'][0-9]+)*)(?:\.([0-9]+))?\D*")
# A match worse than this is no glyph at all.
_FAINTEST = 0.72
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


class _Match(NamedTuple):
    place: int
    name: str
    fit: float


class DigitReader:
    """Finds the row, takes the best matches along it, then looks for reasons to doubt them."""

    def __init__(self, samples: Sequence[Sample], colour: tuple[Hsv, Hsv] | None = None) -> None:
        if not samples:
            raise UserError("digits are learnt from samples, and there are none")
        lessons = [_lesson(sample) for sample in samples]
        self._face = learn(lessons, colour)
        glyphs = self._face.glyphs
        self.missing = "".join(digit for digit in DIGITS if digit not in glyphs)
        self._digits = Matcher([glyphs[digit] for digit in DIGITS if digit in glyphs])
        self._all = Matcher(list(glyphs.values()))
        self._large = [index for index, name in enumerate(glyphs) if name not in ".-"]

    def read(self, crop: Array) -> Number:
        if not _is_picture(crop):
            return _NOTHING
        strip = self._strip(crop)
        fits = self._all.fits(strip, STEPS)[0]
        matches = self._matches(fits)
        digits = [match for match in matches if match.name in DIGITS]
        if not digits:
            return _NOTHING
        signs = self._signs(fits, digits)
        text = "".join(match.name for match in sorted(digits + signs))
        checks = self._checks(strip, fits, matches, digits, signs)
        self.last = checks
        return Number(float(text), min(checks.values()), text)

    def _strip(self, crop: Array) -> Array:
        lens = self._face.lens
        image = lens.soften(self._face.ink.of(crop))
        best = self._digits.fits(lens.page(image)).max(axis=2)
        # A high power lets a few good matches outweigh many poor ones.
        by_row = (np.maximum(best, 0.1) ** 8).sum(axis=1)
        return lens.strip(image, summit(by_row ** (1 / 8)))

    def _matches(self, fits: Array) -> list[_Match]:
        """Digits, and the prefix and suffix that close them in, from left to right."""
        large = fits[:, self._large]
        best, which = large.max(axis=1), large.argmax(axis=1)
        reach = round(0.62 * self._face.pitch)
        matches = []
        while (fit := float(best[place := int(best.argmax())])) > _FAINTEST:
            matches.append(_Match(place, self._all.names[self._large[which[place]]], fit))
            best[max(place - reach, 0) : place + reach + 1] = 0
        digits = [match for match in matches if match.name in DIGITS]
        if not digits:
            return []
        anchor = max(digits, key=lambda match: match.fit).place
        first = max((m.place for m in matches if m.name == PREFIX and m.place < anchor), default=0)
        ends = (m.place for m in matches if m.name == SUFFIX and m.place > anchor)
        last = min(ends, default=len(best))
        inside = sorted(match for match in matches if first <= match.place <= last)
        # Faint matches away from the number are scenery.
        return [
            match
            for match in inside
            if match.fit > 0.85
            or match.place == anchor
            or any(0 < abs(match.place - o.place) < 2.2 * self._face.pitch for o in digits)
        ]

    def _signs(self, fits: Array, digits: list[_Match]) -> list[_Match]:
        """Signs are small enough to match anywhere, so they are sought only where they belong."""
        pitch, first = self._face.pitch, digits[0].place
        spans = {
            "-": [(first - 1.4 * pitch, first - 0.55 * pitch)],
            ".": [
                (before.place + 0.45 * pitch, after.place - 0.45 * pitch)
                for before, after in pairwise(digits)
                if after.place - before.place > 1.15 * pitch
            ],
        }
        signs = []
        for name in spans.keys() & self._face.glyphs.keys():
            column = fits[:, self._all.names.index(name)]
            places = [p for start, end in spans[name] for p in range(max(int(start), 0), int(end))]
            if places and column[place := places[column[places].argmax()]] > _FAINTEST:
                signs.append(_Match(place, name, float(column[place])))
        return signs

    def _checks(self, strip, fits, matches, digits, signs):
        return {
            "fit": _grade(min(m.fit for m in digits + signs), 0.6, 0.84, 0.95),
            "margin": _grade(self._margin(fits, digits), 0.0, 0.02, 0.08),
            "stray": _grade(-self._stray(strip, matches, digits, signs), -12, -4, 0),
            "spacing": 1.0 if self._is_well_spaced(digits, signs) else 0.4,
            "edge": 1.0 if self._is_clear_of_edges(len(fits), matches, digits) else 0.5,
        }

    def _margin(self, fits: Array, digits: list[_Match]) -> float:
        """The least by which a digit beats every other digit in its place."""
        count = len(self._digits.names)
        if count == 1:
            return 1.0
        nearby = [fits[max(m.place - STEPS, 0) : m.place + STEPS + 1, :count] for m in digits]
        ranked = np.sort([each.max(axis=0) for each in nearby], axis=1)
        return float((ranked[:, -1] - ranked[:, -2]).min())

    def _stray(self, strip, matches, digits, signs) -> float:
        """The most strokes, in standard pixels, that any gap in or beside the number holds."""
        pitch = self._face.pitch
        ink = strokes(strip)[3:-4, COLUMNS // 2 * STEPS :].sum(axis=0)
        places = sorted(match.place for match in matches + signs)
        if matches[0].name != PREFIX:
            places.insert(0, places[0] - 2.4 * pitch)
        if matches[-1].name != SUFFIX:
            places.append(places[-1] + 2.4 * pitch)
        gaps = [(a + 0.55 * pitch, b - 0.55 * pitch) for a, b in pairwise(places)]
        amounts = [ink[max(int(start), 0) : max(int(end), 0)].sum() for start, end in gaps]
        return float(max(amounts, default=0.0)) / STEPS

    def _is_well_spaced(self, digits: list[_Match], signs: list[_Match]) -> bool:
        """A gap that neither groups thousands nor holds the point is a digit that was missed."""
        point = next((sign.place for sign in signs if sign.name == "."), np.inf)
        whole = sum(digit.place < point for digit in digits)
        for index, (before, after) in enumerate(pairwise(digits), 1):
            may_be_gap = index <= whole and (whole - index) % 3 == 0
            if after.place - before.place > (2.3 if may_be_gap else 1.35) * self._face.pitch:
                return False
        return True

    def _is_clear_of_edges(self, width: int, matches: list[_Match], digits: list[_Match]) -> bool:
        """Whether one more digit would show, unless the samples came as near to the edge."""
        pitch, (left, right) = self._face.pitch, self._face.room
        # Before a full group of three, the next digit would be a space further off.
        needed = (1.5 if len(digits) % 3 == 0 else 1.0) * pitch
        starts = matches[0].name == PREFIX or digits[0].place >= min(needed, left - STEPS)
        ends = matches[-1].name == SUFFIX or width - digits[-1].place >= min(
            1.5 * pitch, right - STEPS
        )
        return starts and ends


def _grade(measure: float, hopeless: float, enough: float, perfect: float) -> float:
    return float(np.interp(measure, (hopeless, enough, perfect), (0.0, RELIABLE, 1.0)))


def _is_picture(crop: Array) -> bool:
    return crop.ndim == 3 and crop.shape[2] == 3 and min(crop.shape[:2]) >= _SMALLEST_CROP


def _lesson(sample: Sample) -> Lesson:
    typed = _TYPED.fullmatch(sample.text.strip().replace("−", "-"))
    if typed is None:
        raise UserError(f"sample {sample.name}: {sample.text!r} is not a number")
    if not _is_picture(sample.crop):
        raise UserError(f"sample {sample.name}: its picture is too small to hold a number")
    whole, fraction = re.sub(r"\D", "", typed[2]), typed[3] or ""
    point = len(whole) if fraction else None
    return Lesson(sample.name, sample.crop, whole + fraction, point, bool(typed[1]))
