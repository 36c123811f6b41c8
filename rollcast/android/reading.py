"""What a profile sees in a picture: as a record, as text, and drawn on the picture."""

import cv2

from rollcast.emulators.android.profile import Region
from rollcast.emulators.android.vision.pictures import scaled
from rollcast.emulators.android.vision.sight import Sight
from rollcast.shared.records import Array, Record, printable

_SURE, _UNSURE, _PLAIN, _SHADOW = (60, 255, 90), (255, 70, 70), (90, 220, 255), (0, 0, 0)


class Read(Record):
    value: float | None
    confidence: float
    reliable: bool

    def __str__(self) -> str:
        if self.value is None:
            return "unread"
        value = f"{self.value:.3f}".rstrip("0").removesuffix(".")
        return f"{value} ({self.confidence:.2f}{'' if self.reliable else ', unreliable'})"


class Seen(Record):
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


class Report(Record):
    images: list[Seen]


def see(sight: Sight, name: str, image: Array) -> Seen:
    """On an unknown screen every readout is tried, since screens may not be calibrated yet."""
    view, profile = sight.view(image), sight.profile
    readings = {}
    for own, readout in (
        profile.readouts_on(view.screen) if view.screen else profile.readouts
    ).items():
        value, confidence = sight.read(own, image)
        is_reliable = value is not None and confidence >= readout.confidence
        readings[own] = Read(value=value, confidence=confidence, reliable=is_reliable)
    return Seen(
        image=name, screen=view.screen, matches=sight.matches(view.small), readings=readings
    )


def drawn(sight: Sight, seen: Seen, image: Array) -> Array:
    canvas, profile = image.copy(), sight.profile

    def mark(region: Region, label: str, colour: tuple[int, int, int]) -> None:
        x, y, w, h = scaled(region, profile.size, canvas)
        cv2.rectangle(canvas, (x, y), (x + w - 1, y + h - 1), colour)
        (width, height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)
        x, y = max(0, min(x, canvas.shape[1] - width - 4)), max(y - 1, height + 5)
        cv2.rectangle(canvas, (x, y - height - 5), (x + width + 3, y), _SHADOW, -1)
        cv2.putText(
            canvas, label, (x + 2, y - 3), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA
        )

    mark((0, 0, *profile.size), seen.screen or "unknown", _SURE if seen.screen else _UNSURE)
    buttons = list(profile.screens[seen.screen].taps if seen.screen else profile.buttons)
    if seen.screen == profile.play.screen:
        buttons += [button for held in profile.actions.values() for button in held]
        if profile.observation.region:
            mark(profile.observation.region, "observation", _PLAIN)
    for name in filter(profile.buttons.__contains__, buttons):
        x, y = profile.buttons[name]
        mark((max(0, x - 3), max(0, y - 3), 7, 7), name, _PLAIN)
    for name, read in seen.readings.items():
        mark(profile.readouts[name].region, f"{name} {read}", _SURE if read.reliable else _UNSURE)
    return canvas
