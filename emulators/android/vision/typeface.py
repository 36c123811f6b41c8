"""Learns a HUD's glyphs, and how they are spaced, from samples whose numbers are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from rollcast.emulators.android.vision.alignment import Alignment, Lesson, Survey, realign
from rollcast.emulators.android.vision.glyphs import (
    COLUMNS,
    ROWS,
    STEPS,
    Glyph,
    Lens,
    Matcher,
    strokes,
    window,
)
from rollcast.emulators.android.vision.ink import Hsv, Ink
from rollcast.emulators.android.vision.skeletons import DIGITS, distances, skeleton
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

# The names of what stands before and after every number, such as an icon and a unit.
PREFIX, SUFFIX = "<", ">"

_ROUNDS = 2
# Samples whose digits correlate with the skeletons less than this hold no such number.
_PLAUSIBLE = 0.5
_OFFSETS = np.arange(COLUMNS) - COLUMNS // 2
_HEIGHTS = (np.arange(ROWS) - ROWS // 2)[:, None]


@dataclass(frozen=True)
class Typeface:
    """Lengths are in places along a strip."""

    ink: Ink
    lens: Lens
    glyphs: dict[str, Glyph]
    pitch: float  # from a digit to the next
    room: tuple[int, int]  # the least that the samples leave from the end digits to the edges


@dataclass(frozen=True)
class _Line:
    lesson: Lesson
    strip: Array
    places: list[int]


def learn(lessons: Sequence[Lesson], colour: tuple[Hsv, Hsv] | None) -> Typeface:
    survey = Survey(lessons, colour)
    ink, lens, alignments = survey.ink(), survey.lens, survey.alignments
    for lesson, found in zip(lessons, alignments, strict=True):
        if np.mean(found.scores) < _PLAUSIBLE * 0.8:
            raise UserError(f"sample {lesson.name}: its picture shows nothing like {lesson.digits}")

    images = [lens.soften(ink.of(lesson.crop)) for lesson in lessons]
    for _ in range(_ROUNDS):
        known = _digits(_lines(lessons, images, lens, alignments))
        ten = [known.get(digit) or skeleton(digit, 2) for digit in DIGITS]
        alignments = [realign(*each, lens, ten) for each in zip(lessons, images, strict=True)]

    lines = _lines(lessons, images, lens, alignments)
    glyphs, pitch = _digits(lines), _pitch(lines)
    glyphs |= _signs(lines, pitch)
    for name, side in ((PREFIX, -1), (SUFFIX, 1)):
        if affix := _affix(name, side, lines, pitch, glyphs):
            glyphs[name] = affix
    left = min(line.places[0] for line in lines)
    right = min(line.strip.shape[1] - (COLUMNS - 1) * STEPS - line.places[-1] for line in lines)
    return Typeface(ink, lens, glyphs, pitch, (left, right))


def _lines(
    lessons: Sequence[Lesson], images: list[Array], lens: Lens, alignments: list[Alignment]
) -> list[_Line]:
    return [
        _Line(lesson, lens.strip(image, found.row), found.places)
        for lesson, image, found in zip(lessons, images, alignments, strict=True)
    ]


def _pitch(lines: list[_Line]) -> float:
    plain, narrow = [], []
    for line in lines:
        for index, (before, after) in enumerate(pairwise(line.places), 1):
            if not line.lesson.may_have_gap_before(index):
                has_one = "1" in line.lesson.digits[index - 1 : index + 1]
                (narrow if has_one else plain).append(after - before)
    return float(np.median(plain or narrow or [9.5 * STEPS]))


def _digits(lines: list[_Line]) -> dict[str, Glyph]:
    seen: dict[str, list[Array]] = {}
    for line in lines:
        for digit, place in zip(line.lesson.digits, line.places, strict=True):
            seen.setdefault(digit, []).append(window(line.strip, place))
    in_cell = np.abs(_OFFSETS) <= _pitch(lines) / STEPS / 2
    return {
        digit: _average(digit, seen[digit], in_cell & (distances(digit) < 2.6))
        for digit in sorted(seen)
    }


def _average(name: str, windows: list[Array], own: Array) -> Glyph:
    """Weighs the fill inside `own` and the outline round it, less where the windows disagree."""
    stack = np.stack(windows)
    # The median shrugs off a cloud behind one window, and the mean smooths out the noise.
    picture = (np.median(stack, axis=0) + stack.mean(axis=0)) / 2
    fill = (np.clip((picture - 0.3) * 3, 0, 1) * own).astype(np.float32)
    near = np.clip(cv2.GaussianBlur(fill, (0, 0), 0.9) * 4, 0, 1)
    # A neighbour's fill may come right up to this glyph's.
    columns = np.clip(fill.max(axis=0, keepdims=True) * 2, 0, 1)
    sides = np.maximum(columns, 0.4 * cv2.dilate(columns, np.ones((1, 3), np.uint8)))
    is_foreign = ~own & (picture > 0.5)
    spread = cv2.GaussianBlur(stack.var(axis=0), (0, 0), 0.6)
    return Glyph(name, picture, near * sides * ~is_foreign / (1 + spread / 0.02))


def _signs(lines: list[_Line], pitch: float) -> dict[str, Glyph]:
    """The decimal point and the minus, each from the brightest spot where it should be."""
    points, minuses = [], []
    for line in lines:
        if point := line.lesson.point:
            middle = (line.places[point - 1] + line.places[point]) // 2
            points.append(_brightest(line.strip, middle, STEPS, (11, 14), 1))
        if line.lesson.is_negative:
            middle = round(line.places[0] - 0.85 * pitch)
            minuses.append(_brightest(line.strip, middle, 2 * STEPS, (7, 11), 2))
    signs = {}
    if points:
        signs["."] = _average(".", points, (np.abs(_OFFSETS) <= 1) & (abs(_HEIGHTS - 4.5) < 2))
    if minuses:
        signs["-"] = _average("-", minuses, (np.abs(_OFFSETS) <= 3) & (abs(_HEIGHTS - 1) < 3))
    return signs


def _brightest(strip: Array, middle: int, reach: int, rows: tuple[int, int], half: int) -> Array:
    spot = np.s_[rows[0] : rows[1], COLUMNS // 2 - half : COLUMNS // 2 + half + 1]
    last = strip.shape[1] - COLUMNS * STEPS
    places = np.clip(np.arange(middle - reach, middle + reach + 1), 0, max(last, 0))
    return max((window(strip, place) for place in places), key=lambda each: each[spot].sum())


def _affix(
    name: str, side: int, lines: list[_Line], pitch: float, glyphs: dict[str, Glyph]
) -> Glyph | None:
    """The near end of whatever most samples show on one side of the number, typed or not."""
    starts = []
    for line in lines:
        if side < 0 and line.lesson.is_negative:
            continue
        end = line.places[-1 if side > 0 else 0]
        count = line.strip.shape[1] - (COLUMNS - 1) * STEPS
        places = end + side * np.arange(round(0.55 * pitch), round(2.2 * pitch))
        places = places[(places >= 0) & (places < count)]
        ink = strokes(line.strip)[2:-2, places + COLUMNS // 2 * STEPS].sum(axis=0)
        if ink.sum() > 3 * STEPS:
            edge = places[np.argmax(ink.cumsum() > STEPS)]
            starts.append((line.strip, int(np.clip(edge + side * 3 * STEPS, 0, count - 1))))
    if len(starts) <= len(lines) / 2:
        return None

    own = (side * _OFFSETS >= -4) & (side * _OFFSETS <= 6) & (np.abs(_HEIGHTS) <= 6)
    best: list[Array] = []
    for strip, place in starts[:4]:
        alike = _lookalikes(_average(name, [window(strip, place)], own), starts)
        best = max(best, alike, key=len)
    if len(best) <= len(lines) / 2:
        return None
    affix = _average(name, best, own)
    # A digit that was left out of the text must not pass for a unit.
    digits = Matcher([glyph for key, glyph in glyphs.items() if key in DIGITS])
    padded = np.pad(affix.picture, ((0, 0), (3, 3)))
    return affix if digits.fits(padded).max() < 0.88 else None


def _lookalikes(glyph: Glyph, starts: list[tuple[Array, int]]) -> list[Array]:
    matcher, alike = Matcher([glyph]), []
    for strip, place in starts:
        first = max(place - 4 * STEPS, 0)
        fits = matcher.fits(strip, STEPS)[0, first : place + 4 * STEPS, 0]
        if fits.max() > 0.75:
            alike.append(window(strip, first + int(fits.argmax())))
    return alike
