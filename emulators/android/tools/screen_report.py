"""What a profile sees in a picture: as a record, as text, and annotated on the picture."""

import cv2

from rollcast.emulators.android.vision.marks import Read, every_reading, judged, marks_of
from rollcast.emulators.android.vision.pictures import size_of
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.records import Array, Record, printable

_SURE, _UNSURE, _PLAIN, _SHADOW = (60, 255, 90), (255, 70, 70), (90, 220, 255), (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class ScreenReport(Record):
    image: str
    screen: str | None
    matches: dict[str, float]  # how like each screen it is
    readings: dict[str, Read]

    def __str__(self) -> str:
        nearest = max(self.matches, key=self.matches.__getitem__, default=None)
        hint = f" (nearest is {nearest}, {self.matches[nearest]:.2f})" if nearest else ""
        screen = f"screen {self.screen}" if self.screen else f"unknown screen{hint}"
        readings = (f"{name} {read}" for name, read in self.readings.items())
        return f"{printable(self.image, 4096)}: {', '.join([screen, *readings])}"


class ReadReport(Record):
    images: list[ScreenReport]


def read_screen(screen_reader: ScreenReader, name: str, image: Array) -> ScreenReport:
    view = screen_reader.view(image)
    readings = judged(screen_reader.profile, every_reading(screen_reader, view))
    return ScreenReport(
        image=name, screen=view.screen, matches=screen_reader.matches(view.small), readings=readings
    )


def annotated(screen_reader: ScreenReader, report: ScreenReport, image: Array) -> Array:
    canvas, size = image.copy(), size_of(image)
    for mark in marks_of(screen_reader.profile, report.screen, report.readings):
        is_plain = mark.kind in ("observation", "button")
        colour = _PLAIN if is_plain else _SURE if mark.is_sure else _UNSURE
        x, y, w, h = (round(share * side) for share, side in zip(mark.box, size * 2, strict=True))
        cv2.rectangle(canvas, (x, y), (x + w - 1, y + h - 1), colour)
        (width, height), _ = cv2.getTextSize(mark.label, _FONT, 0.4, 1)
        x, y = max(0, min(x, size[0] - width - 4)), max(y - 1, height + 5)
        cv2.rectangle(canvas, (x, y - height - 5), (x + width + 3, y), _SHADOW, -1)
        cv2.putText(canvas, mark.label, (x + 2, y - 3), _FONT, 0.4, colour, 1, cv2.LINE_AA)
    return canvas
