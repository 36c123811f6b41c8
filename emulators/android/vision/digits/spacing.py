"""How far apart a typeface sets its digits. In many, a 1 takes less room than the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rollcast.emulators.android.vision.digits.alignment import LabelledSample
from rollcast.emulators.android.vision.digits.glyphs import STEPS

_USUAL_PITCH = 9.5 * STEPS
# As shares of the pitch: the least room that a 1 takes, and what it saves on an unseen side.
_NARROWEST_ONE, _UNSEEN_SAVING = 0.4, 0.2


@dataclass(frozen=True)
class Spacing:
    """Lengths are in positions along a strip, from the middle of a digit to that of the next."""

    pitch: float
    # How much nearer than that a 1 is to what is before it, and after it. None if never seen.
    before_one: float | None
    after_one: float | None
    group_gap: float | None = None  # the pitch over a thousands separator, if one was seen

    @classmethod
    def of(cls, samples: Sequence[LabelledSample], positions: Sequence[list[int]]) -> "Spacing":
        neighbours: list[tuple[str, int]] = []
        grouped: list[tuple[str, int]] = []
        for sample, found in zip(samples, positions, strict=True):
            for index, (before, after) in enumerate(pairwise(found), 1):
                pair = sample.digits[index - 1 : index + 1], after - before
                if not sample.may_have_gap_before(index):
                    neighbours.append(pair)
                elif index != sample.point:
                    grouped.append(pair)

        pitch = _median([each for pair, each in neighbours if "1" not in pair]) or _USUAL_PITCH
        before_one, after_one = (
            _median(
                [
                    max(pitch - distance, 0) / pair.count("1")
                    for pair, distance in neighbours
                    if pair[side] == "1"
                ]
            )
            for side in (1, 0)
        )
        spacing = cls(pitch, before_one, after_one)
        gaps = [distance + spacing.saving(pair[0], pair[1]) for pair, distance in grouped]
        return replace(spacing, group_gap=_median(gaps))

    @property
    def has_narrow_one(self) -> bool:
        return self.width("1") < 0.75 * self.pitch

    def saving(self, first: str, second: str) -> float:
        """By how much these two are known to stand closer than most."""
        return (first == "1") * (self.after_one or 0) + (second == "1") * (self.before_one or 0)

    def width(self, name: str) -> float:
        """The room that a glyph takes. In doubt a 1 is narrow, so that none is overlooked."""
        if name != "1":
            return self.pitch
        seen = [side for side in (self.before_one, self.after_one) if side is not None]
        saving = 2 * float(np.mean(seen or [_UNSEEN_SAVING * self.pitch]))
        return max(self.pitch - saving, _NARROWEST_ONE * self.pitch)


def _median(lengths: Sequence[float]) -> float | None:
    return float(np.median(lengths)) if lengths else None
