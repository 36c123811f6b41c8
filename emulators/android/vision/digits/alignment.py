"""Finds where each typed digit is in its sample, and the size, slant and colour of the digits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from rollcast.emulators.android.vision.digits.foreground import AXES, Foreground, Hsv, within
from rollcast.emulators.android.vision.digits.generic_digits import DIGITS, distances, generic_digit
from rollcast.emulators.android.vision.digits.glyphs import (
    STEPS,
    Glyph,
    Matcher,
    Rectifier,
    summit,
    window,
)
from rollcast.shared.records import Array

# In standard pixels, from the middle of a digit to the middle of the next.
_NEAREST = (7, 6, 4)  # by how many of the two are 1s
_FARTHEST, _FARTHEST_OVER_GAP = 13, 24
_THIN, _BOLD = 1.4, 2.6
# A search that scores this has found the digits, and tries no smaller size or other channel.
_CONVINCING = 0.52
_SHORTEST = 8.0
# Widths relative to the generic digits', each with a slant.
_SHAPES = [(0.64, 0.0), (0.8, 0.0), (1.0, 0.0), (1.25, 0.0), (1.05, 0.2)]


@dataclass(frozen=True)
class LabelledSample:
    """A sample as it is learnt from."""

    name: str
    crop: Array
    digits: str
    point: int | None  # how many digits come before the decimal point
    is_negative: bool

    @property
    def text(self) -> str:
        fraction = "" if self.point is None else "." + self.digits[self.point :]
        return "-" * self.is_negative + self.digits[: self.point] + fraction

    def may_have_gap_before(self, index: int) -> bool:
        whole = len(self.digits) if self.point is None else self.point
        return index <= whole and (whole - index) % 3 == 0


@dataclass(frozen=True)
class Alignment:
    row: float
    positions: list[int]  # on the row's strip, one to a digit
    scores: list[float]


def align(sample: LabelledSample, scores: Array, steps: int = 1) -> Alignment:
    """The best way to lay the typed digits along one row, given scores [row, position, digit]."""
    totals = [np.ascontiguousarray(scores[..., int(sample.digits[0])])]
    reaches = []
    for index, digit in enumerate(sample.digits[1:], 1):
        near = _NEAREST[sample.digits[index - 1 : index + 1].count("1")]
        far = _FARTHEST_OVER_GAP if sample.may_have_gap_before(index) else _FARTHEST
        reaches.append((near * steps, far * steps))
        reach = np.zeros((1, far * steps + 1), np.uint8)
        reach[0, : (far - near) * steps + 1] = 1
        before = cv2.dilate(totals[-1], reach, anchor=(far * steps, 0))
        totals.append(np.maximum(before, -100) + scores[..., int(digit)])

    by_row = totals[-1].max(axis=1)
    row = int(by_row.argmax())
    positions = [int(totals[-1][row].argmax())]
    for total, (near, far) in zip(totals[-2::-1], reaches[::-1], strict=True):
        first = max(positions[0] - far, 0)
        positions.insert(
            0, first + int(total[row, first : max(positions[0] - near, 0) + 1].argmax())
        )
    found = [float(scores[row, at, int(d)]) for at, d in zip(positions, sample.digits, strict=True)]
    return Alignment(summit(by_row), [position * STEPS // steps for position in positions], found)


@dataclass(frozen=True)
class _Guess:
    score: float
    axis: Array
    rectifier: Rectifier


class AlignmentSearch:
    """Finds the rectifier and the channel in which the typed digits look most like digits."""

    def __init__(self, samples: Sequence[LabelledSample], colour: tuple[Hsv, Hsv] | None) -> None:
        self._samples = samples
        self._matcher = Matcher([generic_digit(d, pen) for pen in (_THIN, _BOLD) for d in DIGITS])
        # Long numbers are the hardest to see where there are none.
        telling = sorted(samples, key=lambda sample: -len(sample.digits))
        guesses = []
        for axis in _axes(samples, colour):
            guesses += [self._climb(telling[:4], rough) for rough in self._scan(telling[:3], axis)]
            best = max(guesses, key=_by_score)
            if best.score > _CONVINCING - 0.1:
                break
        self._axis, self.rectifier = best.axis, best.rectifier
        self.alignments = [self._align(each, best.axis, best.rectifier) for each in samples]

    def foreground(self) -> Foreground:
        """The fill is the strongest colour under the strokes, and the outline the weakest."""
        under, around = [], []
        for sample, found in zip(self._samples, self.alignments, strict=True):
            strip = self.rectifier.strip(
                self.rectifier.soften(sample.crop.astype(np.float32)), found.row
            )
            for digit, position in zip(sample.digits, found.positions, strict=True):
                under.append(window(strip, position)[distances(digit) < 1])
                around.append(window(strip, position)[distances(digit) < 2.8])
        fill, outline = np.concatenate(under), np.concatenate(around)
        fill = fill[fill @ self._axis >= np.quantile(fill @ self._axis, 0.7)]
        outline = outline[outline @ self._axis <= np.quantile(outline @ self._axis, 0.25)]
        return Foreground.between(np.median(fill, axis=0), np.median(outline, axis=0))

    def _scan(self, samples: Sequence[LabelledSample], axis: Array) -> list[_Guess]:
        """The best few of a coarse grid of sizes and shapes, for light digits and for dark."""
        height = max(min(len(sample.crop) for sample in samples) * 0.85, _SHORTEST)
        least = max(height / 4, _SHORTEST)
        leaders: list[_Guess] = []
        while height >= least:
            rectifiers = [
                Rectifier(height / 12, height / 12 * aspect, slant) for aspect, slant in _SHAPES
            ]
            for signed in (axis, -axis):
                guesses = [self._judge(samples, signed, rectifier) for rectifier in rectifiers]
                leaders.append(max(guesses, key=_by_score))
            leaders.sort(key=_by_score, reverse=True)
            # Small sizes cost the most to try, so a good answer cuts the search short.
            if leaders[0].score > _CONVINCING:
                least = max(least, leaders[0].rectifier.down * 12 * 0.8)
            height /= 1.15
        return [guess for guess in leaders[:3] if guess.score > leaders[0].score - 0.05]

    def _climb(self, samples: Sequence[LabelledSample], guess: _Guess) -> _Guess:
        best = self._judge(samples, guess.axis, guess.rectifier)
        for field, step in product(("down", "across", "slant"), (0.05, -0.05)):
            for _ in range(4):
                old = getattr(best.rectifier, field)
                new = old + step * (1 if field == "slant" else old)
                moved = self._judge(samples, guess.axis, replace(best.rectifier, **{field: new}))
                if moved.score <= best.score:
                    break
                best = moved
        return best

    def _judge(
        self, samples: Sequence[LabelledSample], axis: Array, rectifier: Rectifier
    ) -> _Guess:
        scores = [score for each in samples for score in self._align(each, axis, rectifier).scores]
        # The smaller the digits, the more positions there are for them to match by chance.
        share = 12 * rectifier.down / len(samples[0].crop)
        return _Guess(float(np.mean(scores) + 0.06 * np.log(2 * share)), axis, rectifier)

    def _align(self, sample: LabelledSample, axis: Array, rectifier: Rectifier) -> Alignment:
        page = rectifier.page(rectifier.sift(Foreground(axis / 255, 0.0).of(sample.crop)))
        both = self._matcher.correlations(page)
        scores = np.maximum(both[..., : len(DIGITS)], both[..., len(DIGITS) :])
        # A bare stroke is a little like every digit, so fitting another better counts against.
        return align(sample, scores - 0.5 * (scores.max(axis=2, keepdims=True) - scores))


def realign(
    sample: LabelledSample, image: Array, rectifier: Rectifier, glyphs: Sequence[Glyph]
) -> Alignment:
    """Aligns to a fraction of a pixel, given a glyph for each of the ten digits."""
    matcher = Matcher(glyphs)
    rough = align(sample, matcher.fits(rectifier.page(image))).row
    tries = [
        replace(align(sample, matcher.fits(rectifier.strip(image, row), STEPS), STEPS), row=row)
        for row in (rough - 0.25, rough, rough + 0.25)
    ]
    return max(tries, key=lambda each: sum(each.scores))


def _by_score(guess: _Guess) -> float:
    return guess.score


def _axes(samples: Sequence[LabelledSample], colour: tuple[Hsv, Hsv] | None) -> list[Array]:
    """Directions in colour to look along, the likeliest first."""
    axes = list(AXES)
    if colour is not None:
        pixels = np.concatenate([sample.crop.reshape(-1, 1, 3) for sample in samples])
        is_foreground = within(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), colour) > 0
        if is_foreground.any() and not is_foreground.all():
            away = pixels[is_foreground].mean(axis=0) - pixels[~is_foreground].mean(axis=0)
            axes.insert(1, away / max(np.abs(away).sum(), 1.0))
    return axes
