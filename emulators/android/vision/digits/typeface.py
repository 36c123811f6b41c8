"""Learns a HUD's glyphs, and how they are spaced, from samples whose numbers are known."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rollcast.emulators.android.vision.digits.alignment import (
    Alignment,
    AlignmentSearch,
    LabelledSample,
    realign,
)
from rollcast.emulators.android.vision.digits.foreground import Foreground, Hsv
from rollcast.emulators.android.vision.digits.generic_digits import DIGITS, distances, generic_digit
from rollcast.emulators.android.vision.digits.glyphs import (
    COLUMNS,
    ROWS,
    STEPS,
    Glyph,
    Matcher,
    Rectifier,
    likeness,
    positions_on,
    strokes,
    window,
)
from rollcast.emulators.android.vision.digits.spacing import Spacing
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

# The names of what stands before and after every number, such as an icon and a unit.
PREFIX, SUFFIX = "<", ">"

_ROUNDS = 2
# The weight of the gaps in a digit, against 1 for its fill and outline.
_OPENINGS = 0.35
# Samples whose digits score less than this against the generic digits hold no such number.
_PLAUSIBLE = 0.2
_OFFSETS = np.arange(COLUMNS) - COLUMNS // 2
_HEIGHTS = (np.arange(ROWS) - ROWS // 2)[:, None]
_AFFIX_AREA = (_OFFSETS >= -4) & (np.abs(_HEIGHTS) <= 6)


@dataclass(frozen=True)
class Typeface:
    """Lengths are in positions along a strip."""

    foreground: Foreground
    rectifier: Rectifier
    glyphs: dict[str, Glyph]
    spacing: Spacing
    unit_gap: float  # the farthest that the suffix was from the last digit
    room: tuple[float, float]  # the least that the samples leave beside their end digits
    fit: float  # of the samples' digits to their glyphs, on average
    plausibilities: list[float]  # each sample's worst match to a generic digit


@dataclass(frozen=True)
class _Line:
    sample: LabelledSample
    strip: Array
    positions: list[int]


def learn(samples: Sequence[LabelledSample], colour: tuple[Hsv, Hsv] | None) -> Typeface:
    search = AlignmentSearch(samples, colour)
    foreground, rectifier, alignments = search.foreground(), search.rectifier, search.alignments
    for sample, found in zip(samples, alignments, strict=True):
        if np.mean(found.scores) < _PLAUSIBLE:
            raise UserError(f"sample {sample.name}: its picture shows nothing like {sample.text}")

    images = [rectifier.sift(foreground.of(sample.crop)) for sample in samples]
    # Thin strokes lose some of their height to blur and to the scenery's removal.
    rough = _digits(_lines(samples, images, rectifier, alignments)).values()
    cores = [glyph.picture[distances(glyph.name) < 1] for glyph in rough]
    gain = 1 / max(float(np.quantile(np.concatenate(cores), 0.8)), 0.2)
    foreground, images = foreground.scaled(gain), [image * gain for image in images]
    for _ in range(_ROUNDS):
        known = _digits(_lines(samples, images, rectifier, alignments))
        ten = [known.get(digit) or generic_digit(digit, 2) for digit in DIGITS]
        alignments = [realign(*each, rectifier, ten) for each in zip(samples, images, strict=True)]

    lines = _lines(samples, images, rectifier, alignments)
    glyphs, spacing = _digits(lines), _spacing(lines)
    glyphs |= _signs(lines, spacing.pitch)
    unit_gap = 0.0
    for name, side in ((PREFIX, -1), (SUFFIX, 1)):
        if affix := _affix(name, side, lines, spacing, glyphs):
            glyphs[name] = affix[0]
            unit_gap = affix[1] if side > 0 else 0.0
    left, right = np.min([_room(line, spacing) for line in lines], axis=0).tolist()
    fit = float(np.mean([score for found in alignments for score in found.scores]))
    plausibilities = [min(found.scores) for found in search.alignments]
    return Typeface(
        foreground,
        rectifier,
        glyphs,
        spacing,
        unit_gap,
        (left, right),
        fit,
        plausibilities,
    )


def _lines(
    samples: Sequence[LabelledSample],
    images: list[Array],
    rectifier: Rectifier,
    alignments: list[Alignment],
) -> list[_Line]:
    return [
        _Line(sample, rectifier.strip(image, found.row), found.positions)
        for sample, image, found in zip(samples, images, alignments, strict=True)
    ]


def _spacing(lines: list[_Line]) -> Spacing:
    return Spacing.of([line.sample for line in lines], [line.positions for line in lines])


def _room(line: _Line, spacing: Spacing) -> tuple[float, float]:
    """To the left and the right, as it would be if its 1s were as wide as other digits."""
    digits, positions = line.sample.digits, line.positions
    growth = digits.count("1") * (spacing.pitch - spacing.width("1"))
    left = positions[0] - spacing.width(digits[0]) / 2
    right = positions_on(line.strip) - positions[-1] - spacing.width(digits[-1]) / 2
    least = spacing.pitch / 4
    return max(left - growth, min(left, least)), max(right - growth, min(right, least))


def _digits(lines: list[_Line]) -> dict[str, Glyph]:
    seen: dict[str, list[Array]] = {}
    for line in lines:
        for digit, position in zip(line.sample.digits, line.positions, strict=True):
            seen.setdefault(digit, []).append(window(line.strip, position))
    spacing = _spacing(lines)
    return {digit: _digit(digit, seen[digit], spacing) for digit in sorted(seen)}


def _digit(digit: str, windows: list[Array], spacing: Spacing) -> Glyph:
    in_cell = np.abs(_OFFSETS) <= spacing.width(digit) / STEPS / 2
    return _average(digit, windows, in_cell & (distances(digit) < 2.4))


def _average(name: str, windows: list[Array], own: Array) -> Glyph:
    """Weighs the fill inside `own` and the outline round it, less where the windows disagree."""
    stack = np.stack(windows)
    # Scenery only ever adds foreground, so what one window lacks is not the glyph's.
    picture = np.minimum(stack.mean(axis=0), stack.min(axis=0) + 0.25)
    if name in DIGITS:
        picture = np.minimum(picture, np.clip(2.2 - 0.8 * distances(name), 0.15, None))
    fill = (np.clip((picture - 0.3) * 3, 0, 1) * own).astype(np.float32)
    near = np.clip(cv2.GaussianBlur(fill, (0, 0), 0.8) * 4, 0, 1)
    # A neighbour's fill may come right up to this glyph's.
    columns = np.clip(fill.max(axis=0, keepdims=True) * 2, 0, 1)
    sides = np.maximum(columns, 0.4 * cv2.dilate(columns, np.ones((1, 3), np.uint8)))
    is_foreign = ~own & (picture > 0.5)
    spread = cv2.GaussianBlur(stack.var(axis=0), (0, 0), 0.6)
    if name in DIGITS:
        # What tells 3 from 8 is strokes that 3 lacks, so gaps that other digits fill count too.
        near = np.maximum(near, _OPENINGS * (np.abs(_HEIGHTS) <= 6))
    return Glyph(name, picture, near * sides * ~is_foreign / (1 + spread / 0.02))


def _signs(lines: list[_Line], pitch: float) -> dict[str, Glyph]:
    """The decimal point and the minus, each from the brightest spot where it should be."""
    points, minuses = [], []
    for line in lines:
        if point := line.sample.point:
            middle = (line.positions[point - 1] + line.positions[point]) // 2
            points.append(_brightest(line.strip, middle, STEPS, (10, 13), 1))
        if line.sample.is_negative:
            middle = round(line.positions[0] - 0.85 * pitch)
            minuses.append(_brightest(line.strip, middle, 2 * STEPS, (6, 10), 2))
    signs = {}
    if points:
        signs["."] = _average(".", points, (np.abs(_OFFSETS) <= 1) & (abs(_HEIGHTS - 4.5) < 2))
    if minuses:
        signs["-"] = _average("-", minuses, (np.abs(_OFFSETS) <= 3) & (abs(_HEIGHTS - 1) < 3))
    return signs


def _brightest(strip: Array, middle: int, reach: int, rows: tuple[int, int], half: int) -> Array:
    spot = np.s_[rows[0] : rows[1], COLUMNS // 2 - half : COLUMNS // 2 + half + 1]
    last = strip.shape[1] - COLUMNS * STEPS
    positions = np.clip(np.arange(middle - reach, middle + reach + 1), 0, max(last, 0))
    return max(
        (window(strip, position) for position in positions), key=lambda each: each[spot].sum()
    )


def _affix(
    name: str, side: int, lines: list[_Line], spacing: Spacing, glyphs: dict[str, Glyph]
) -> tuple[Glyph, float] | None:
    """The near end of whatever most samples show on one side, typed or not, and how far off."""
    lines = [line for line in lines if side > 0 or not line.sample.is_negative]
    if not lines:
        return None
    pitch = spacing.pitch
    tails = [_tail(line, side, spacing) for line in lines]
    best: list[tuple[Array, int]] = []
    # The median is free of scenery. One line serves where the affix keeps no fixed distance.
    for tail in (np.median(tails, axis=0), *tails[:4]):
        foreground = strokes(tail)[1:-1, round(0.55 * pitch) : round(2.2 * pitch)].sum(axis=0)
        if foreground.sum() > 3 * STEPS:
            edge = round(0.55 * pitch) + int(np.argmax(foreground.cumsum() > STEPS))
            seed = _average(name, [window(tail, edge - STEPS)], _AFFIX_AREA)
            best = max(best, _lookalikes(seed, tails), key=len)
    if len(best) <= len(lines) / 2:
        return None

    affix = _average(name, [each[:, ::side] for each, _ in best], _AFFIX_AREA[:, ::side])
    gap = max(position for _, position in best) + COLUMNS // 2 * STEPS
    # A digit that was left out of the text must not pass for a unit.
    is_digit = any(likeness(affix, glyphs[key]) > 0.86 for key in DIGITS if key in glyphs)
    return None if is_digit else (affix, gap)


def _tail(line: _Line, side: int, spacing: Spacing) -> Array:
    """The line from half a pitch inside the number's end, turned to run away from the number."""
    end, length = -1 if side > 0 else 0, round(2.5 * spacing.pitch) + COLUMNS * STEPS
    digit = line.sample.digits[end]
    inwards = round(spacing.saving(digit, SUFFIX) if side > 0 else spacing.saving(PREFIX, digit))
    middle = line.positions[end] + COLUMNS // 2 * STEPS - side * inwards
    tail = line.strip[:, middle::side][:, :length]
    return np.pad(tail, ((0, 0), (0, length - tail.shape[1])))


def _lookalikes(glyph: Glyph, tails: list[Array]) -> list[tuple[Array, int]]:
    matcher, alike = Matcher([glyph]), []
    for tail in tails:
        fits = matcher.fits(tail, STEPS)[0, :, 0]
        # The nearest good match, as a unit such as "m" repeats itself.
        position = int(np.argmax(fits - 0.002 * np.arange(len(fits))))
        if fits[position] > 0.72:
            alike.append((window(tail, position), position))
    return alike
