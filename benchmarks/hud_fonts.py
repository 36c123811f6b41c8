"""Teaches the digit reader six frames of a drawn HUD, and scores it on fresh ones."""

import argparse
import itertools
import time
from dataclasses import dataclass, replace

import cv2
import numpy as np

from benchmarks.harness import machine
from rollcast.emulators.android.vision.digits.reader import RELIABLE, DigitReader
from rollcast.shared.errors import UserError
from tests.emulators.android.vision.huds import (
    CONDENSED,
    DARK,
    WHITE,
    Hud,
    film,
    sample_values,
    samples,
)

_WHITE_ON_CLOUDS = Hud(fill=WHITE, scenery="clouds")
OTHER_FONTS = {
    "touching, on coins": Hud("DejaVuSans-Bold", 11, tracking=-1, scenery="coins"),
    "white on clouds": replace(_WHITE_ON_CLOUDS, font="DejaVuSans-Bold", unit=""),
    "wide, gradient": Hud(
        "DejaVuSans-BoldOblique", fade_to=(255, 130, 20), tracking=-1.5, stretch=1.2
    ),
    "icon, on coins": Hud("DejaVuSansMono-Bold", has_icon=True, unit="", scenery="coins"),
    "36 px, on clouds": replace(
        _WHITE_ON_CLOUDS, font="DejaVuSerif-Bold", height=36, region=(300, 60), outline_width=3
    ),
    "dark ink": Hud("STIXGeneralBol", 13, fill=DARK, outline=WHITE, unit="km"),
    "no outline": Hud("DejaVuSans-Oblique", fill=WHITE, outline_width=0, scenery="night"),
    "thin, clouds, JPEG": replace(_WHITE_ON_CLOUDS, font="DejaVuSans", separator=",", codec="jpeg"),
    # The reader was not tuned on the fonts from here on.
    "unseen: plain": Hud("cmss10"),
    "unseen: on coins": Hud("cmb10", scenery="coins", separator=","),
    "unseen: 10 px": Hud("DejaVuSansMono-BoldOblique", 10, tracking=-1, stretch=1.2),
    "unseen: on clouds": replace(_WHITE_ON_CLOUDS, font="DejaVuSerif-BoldItalic"),
    "unseen: 24 px, JPEG": Hud("cmtt10", 24, (200, 44), outline_width=2, codec="jpeg"),
}
NARROW_ONES = {
    "condensed, 40 px": CONDENSED,
    "condensed, 18 px": replace(CONDENSED, height=18, region=(130, 26), outline_width=1.2),
    "narrow 1, no unit": Hud("DejaVuSans-Bold", 14, (130, 25), unit="", has_narrow_one=True),
    "narrow 1, thin": Hud("cmss10", 20, (160, 32), separator=",", has_narrow_one=True),
}
# Neither counts towards a total: one is our own font, and the other shows where reading ends.
APART = {
    "the virtual game's": Hud(),
    "1 px strokes, outline": replace(OTHER_FONTS["thin, clouds, JPEG"], height=10, outline_width=1),
}


@dataclass
class Tally:
    frames: int = 0
    right: int = 0
    wrong: int = 0
    seconds: float = 0.0
    correct: int = 0  # however unsure

    def add(self, other: "Tally") -> None:
        self.frames += other.frames
        self.right += other.right
        self.wrong += other.wrong
        self.seconds += other.seconds
        self.correct += other.correct

    def __str__(self) -> str:
        correct, right, wrong, seconds = (
            each / self.frames for each in (self.correct, self.right, self.wrong, self.seconds)
        )
        return f"{self.frames:7}{correct:9.2%}{right:9.2%}{wrong:9.3%}{1000 * seconds:7.2f}"


def trial(hud: Hud, frames: int, seed: int) -> Tally:
    """Only the digits are typed. If the samples are refused, every frame counts as unread."""
    rng = np.random.default_rng(seed)
    taught = sample_values(rng)
    drawn = samples(hud, [hud.text(value) for value in taught], seed)
    try:
        reader = DigitReader.from_samples(
            [replace(s, text=str(v)) for s, v in zip(drawn, taught, strict=True)]
        )
    except UserError as error:
        print(f"  {error}")
        return Tally(frames)

    values = [int(10**power) for power in rng.uniform(0, 5, frames)]
    crops = film(hud, [hud.text(value) for value in values], seed)
    started = time.process_time()
    numbers = [reader.read(crop) for crop in crops]
    seconds = time.process_time() - started
    verdicts = [
        number.value == value
        for number, value in zip(numbers, values, strict=True)
        if number.confidence >= RELIABLE
    ]
    correct = sum(number.value == value for number, value in zip(numbers, values, strict=True))
    return Tally(frames, verdicts.count(True), verdicts.count(False), seconds, correct)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=600, help="for each HUD")
    parser.add_argument("--readers", type=int, default=3, help="sets of samples for each HUD")
    parser.add_argument("--seed", type=int, default=5000)
    options = parser.parse_args()
    cv2.setNumThreads(1)

    print(machine())
    print(f"{'HUD':23}{'font':28} frames  correct    right    wrong     ms")
    seeds = itertools.count(options.seed)
    for group in (OTHER_FONTS, APART, NARROW_ONES):
        total = Tally()
        for name, hud in group.items():
            tally = Tally()
            for _ in range(options.readers):
                tally.add(trial(hud, max(options.frames // options.readers, 1), next(seeds)))
            print(f"{name:23}{hud.font or 'Pillow':28}{tally}", flush=True)
            total.add(tally)
        print("" if group is APART else f"{'total':51}{total}\n")
    print("right: correct and marked reliable; wrong: incorrect, yet marked reliable")


if __name__ == "__main__":
    main()
