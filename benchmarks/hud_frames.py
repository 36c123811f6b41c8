"""Reads each of a folder's screenshots, after being taught the numbers in all the others.

The folder's labels.csv has a column `file`, and one for each region. A bar's label is its level.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

from rollcast.emulators.android.game.profile import Region
from rollcast.emulators.android.tools.calibration import Calibration
from rollcast.emulators.android.vision import pictures
from rollcast.emulators.android.vision.digits.reader import RELIABLE
from rollcast.shared.errors import UserError

_TOLERANCES = {"number": 0.0, "bar": 0.02}


def region(text: str) -> tuple[str, Region]:
    name, _, numbers = text.partition("=")
    x, y, width, height = map(int, numbers.split(","))
    return name, (x, y, width, height)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for kind in _TOLERANCES:
        parser.add_argument(
            f"--{kind}", type=region, action="append", default=[], metavar="NAME=X,Y,W,H"
        )
    parser.add_argument("--scale", type=float, default=1.0, help="the profile's size over theirs")
    options = parser.parse_args()

    with (options.folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        labels = {row["file"]: row for row in csv.DictReader(file)}
    images = {name: pictures.load(options.folder / name) for name in labels}
    size = pictures.size_of(next(iter(images.values())))
    width, height = (round(options.scale * n) for n in size)
    blank = Calibration.new("unsaved", "com.example.game", (width, height))
    for kind in _TOLERANCES:
        for name, box in getattr(options, kind):
            scaled = [round(options.scale * n) for n in box]
            blank.set(f"readouts.{name}", {"kind": kind, "region": scaled})

    verdicts: Counter[tuple[str, str]] = Counter()
    for left_out, truth in labels.items():
        calibration = blank.copy()
        for other in sorted(labels.keys() - {left_out}):
            for name, _ in options.number:
                calibration.learn_digits(name, images[other], labels[other][name])
        try:
            reader = calibration.checked()
        except UserError as error:
            print(f"Without {left_out}: {error}")
            verdicts["profile", "refused"] += 1
            continue
        for name, readout in reader.profile.readouts.items():
            value, confidence = reader.read(name, images[left_out])
            if value is None or confidence < RELIABLE:
                verdict = "unreliable"
            elif abs(value - float(truth[name])) <= _TOLERANCES[readout.kind]:
                verdict = "right"
            else:
                verdict = "wrong, yet reliable"
            verdicts[readout.kind, verdict] += 1
            if verdict != "right":
                print(f"{left_out}: {name} is {truth[name]}, and read as {value}: {verdict}")
    for (kind, verdict), count in sorted(verdicts.items()):
        print(f"{count:4} {kind}s {verdict}")


if __name__ == "__main__":
    main()
