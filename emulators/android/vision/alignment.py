"""Finds where each typed digit is in its sample, and the size, slant and colour of the digits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from rollcast.emulators.android.vision.glyphs import STEPS, Glyph, Lens, Matcher, summit, window
from rollcast.emulators.android.vision.ink import AXES, Hsv, Ink, within
from rollcast.emulators.android.vision.skeletons import DIGITS, distances, skeleton
from rollcast.shared.records import Array

# In standard pixels, from the middle of a digit to the middle of the next.
_NEAREST, _NEAREST_TO_ONE, _FARTHEST, _FARTHEST_OVER_GAP = 7, 6, 13, 24
_THIN, _BOLD = 1.4, 2.6
# Below this correlation, brightness has not shown the digits, and colour is tried.
_CONVINCING = 0.68


@dataclass(frozen=True)
class Lesson:
    """A sample as it is learnt from."""

    name: str
    crop: Array
    digits: str
    point: int | None  # how many digits come before the decimal point
    is_negative: bool

    def may_have_gap_before(self, index: int) -> bool:
        whole = len(self.digits) if self.point is None else self.point
        return index <= whole and (whole - index) % 3 == 0


@dataclass(frozen=True)
class Alignment:
    row: float
    places: list[int]  # on the row's strip, one to a digit
    scores: list[float]


def align(lesson: Lesson, scores: Array, steps: int = 1) -> Alignment:
    """The best way to lay the typed digits along one row, given scores [row, place, digit]."""
    totals = [np.ascontiguousarray(scores[..., int(lesson.digits[0])])]
    reaches = []
    for index, digit in enumerate(lesson.digits[1:], 1):
        near = _NEAREST_TO_ONE if "1" in lesson.digits[index - 1 : index + 1] else _NEAREST
        far = _FARTHEST_OVER_GAP if lesson.may_have_gap_before(index) else _FARTHEST
        reaches.append((near * steps, far * steps))
        reach = np.zeros((1, far * steps + 1), np.uint8)
        reach[0, : (far - near) * steps + 1] = 1
        before = cv2.dilate(totals[-1], reach, anchor=(far * steps, 0))
        totals.append(np.maximum(before, -100) + scores[..., int(digit)])

    by_row = totals[-1].max(axis=1)
    row = int(by_row.argmax())
    places = [int(totals[-1][row].argmax())]
    for total, (near, far) in zip(totals[-2::-1], reaches[::-1], strict=True):
        first = max(places[0] - far, 0)
        places.insert(0, first + int(total[row, first : max(places[0] - near, 0) + 1].argmax()))
    found = [float(scores[row, at, int(d)]) for at, d in zip(places, lesson.digits, strict=True)]
    return Alignment(summit(by_row), [place * STEPS // steps for place in places], found)


class Survey:
    """Searches for the lens and the channel in which the typed digits look most like digits."""

    def __init__(self, lessons: Sequence[Lesson], colour: tuple[Hsv, Hsv] | None) -> None:
        self._lessons = lessons
        self._matcher = Matcher([skeleton(d, pen) for pen in (_THIN, _BOLD) for d in DIGITS])
        # Long numbers are the hardest to see where there are none.
        telling = sorted(lessons, key=lambda lesson: -len(lesson.digits))[:3]
        best = (-np.inf, AXES[0], Lens(1, 1, 0))
        for axis in _axes(lessons, colour):
            if best[0] < _CONVINCING:
                best = max(best, self._search(telling, axis), key=lambda found: found[0])
        _, self._axis, rough = best
        self.lens = self._refine(lessons[:6], rough)
        self.alignments = [self._align(each, self._axis, self.lens)[0] for each in lessons]

    def ink(self) -> Ink:
        """The fill is the inkiest of what lies under the strokes, the outline the least inky."""
        under, around = [], []
        for lesson, found in zip(self._lessons, self.alignments, strict=True):
            strip = self.lens.strip(self.lens.soften(lesson.crop.astype(np.float32)), found.row)
            for digit, place in zip(lesson.digits, found.places, strict=True):
                under.append(window(strip, place)[distances(digit) < 1])
                around.append(window(strip, place)[distances(digit) < 2.8])
        fill, outline = np.concatenate(under), np.concatenate(around)
        fill = fill[fill @ self._axis >= np.quantile(fill @ self._axis, 0.7)]
        outline = outline[outline @ self._axis <= np.quantile(outline @ self._axis, 0.25)]
        return Ink.between(np.median(fill, axis=0), np.median(outline, axis=0))

    def _search(self, lessons: Sequence[Lesson], axis: Array) -> tuple[float, Array, Lens]:
        tallest = min(len(lesson.crop) for lesson in lessons)
        heights = np.exp(np.arange(np.log(max(8.5, tallest / 6)), np.log(max(tallest, 9)), 0.17))
        found = []
        for height, (aspect, slant) in product(heights, [(0.85, 0), (1.2, 0), (1, 0.2)]):
            lens = Lens(height / 12, height / 12 * aspect, slant)
            both = [self._align(lesson, axis, lens, (1, -1)) for lesson in lessons]
            for side, sign in enumerate((1, -1)):
                found.append((_mean_score([each[side] for each in both]), sign * axis, lens))
        # A dark outline looks a little like dark digits, so each polarity gets a closer look.
        found.sort(key=lambda each: -each[0])
        rival = next(each for each in found if each[1] @ found[0][1] < 0)
        finalists = [found[0], rival] if rival[0] > found[0][0] - 0.1 else [found[0]]
        closer = [(axis, self._climb(lessons, axis, lens, 0.1)) for _, axis, lens in finalists]
        score, axis, lens = max(
            ((score, axis, lens) for axis, (score, lens) in closer), key=lambda each: each[0]
        )
        return score, axis, lens

    def _refine(self, lessons: Sequence[Lesson], lens: Lens) -> Lens:
        return self._climb(lessons, self._axis, lens, 0.05)[1]

    def _climb(
        self, lessons: Sequence[Lesson], axis: Array, lens: Lens, stride: float
    ) -> tuple[float, Lens]:
        def score(lens: Lens) -> float:
            return _mean_score([self._align(lesson, axis, lens)[0] for lesson in lessons])

        best = score(lens)
        for field, step in product(("across", "slant", "down"), (stride, -stride)):
            for _ in range(4):
                old = getattr(lens, field)
                moved = replace(lens, **{field: old + step * (1 if field == "slant" else old)})
                if (new := score(moved)) <= best:
                    break
                best, lens = new, moved
        return best, lens

    def _align(
        self, lesson: Lesson, axis: Array, lens: Lens, signs: Sequence[int] = (1,)
    ) -> list[Alignment]:
        channel = Ink(axis / 255, 0.0).of(lesson.crop)
        scores = self._matcher.correlations(lens.page(lens.soften(channel - channel.mean())))
        thin, bold = scores[..., : len(DIGITS)], scores[..., len(DIGITS) :]
        return [align(lesson, np.maximum(sign * thin, sign * bold)) for sign in signs]


def realign(lesson: Lesson, image: Array, lens: Lens, glyphs: Sequence[Glyph]) -> Alignment:
    """Aligns to a fraction of a pixel, given a glyph for each of the ten digits."""
    matcher = Matcher(glyphs)
    row = align(lesson, matcher.fits(lens.page(image))).row
    return replace(align(lesson, matcher.fits(lens.strip(image, row), STEPS), STEPS), row=row)


def _mean_score(alignments: Sequence[Alignment]) -> float:
    return float(np.mean([score for each in alignments for score in each.scores]))


def _axes(lessons: Sequence[Lesson], colour: tuple[Hsv, Hsv] | None) -> list[Array]:
    """Directions in colour to look along, the likeliest first."""
    axes = list(AXES)
    if colour is not None:
        pixels = np.concatenate([lesson.crop.reshape(-1, 1, 3) for lesson in lessons])
        is_ink = within(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), colour) > 0
        if is_ink.any() and not is_ink.all():
            away = pixels[is_ink].mean(axis=0) - pixels[~is_ink].mean(axis=0)
            axes.insert(1, away / max(np.abs(away).sum(), 1.0))
    return axes
