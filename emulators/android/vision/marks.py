"""What a profile knows of a picture, as labelled boxes to draw on it."""

from collections.abc import Mapping

from rollcast.emulators.android.game.profile import GameProfile, Region
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.vision.screen_reader import ScreenReader, View
from rollcast.shared.protocol.previews import Mark
from rollcast.shared.records import Record

_BUTTON = 7  # the side of its mark


class Read(Record):
    value: float | None
    confidence: float
    reliable: bool

    def __str__(self) -> str:
        if self.value is None:
            return "unread"
        value = f"{self.value:.3f}".rstrip("0").removesuffix(".")
        return f"{value} ({self.confidence:.2f}{'' if self.reliable else ', unreliable'})"


def every_reading(screen_reader: ScreenReader, view: View) -> dict[str, Reading]:
    """On an unknown screen every readout is tried, since screens may not be calibrated yet."""
    names = (
        screen_reader.profile.readouts_on(view.screen)
        if view.screen
        else screen_reader.profile.readouts
    )
    return {name: screen_reader.read(name, view.image) for name in names}


def judged(profile: GameProfile, readings: Mapping[str, Reading]) -> dict[str, Read]:
    return {
        name: Read(
            value=value,
            confidence=confidence,
            reliable=value is not None and confidence >= profile.readouts[name].confidence,
        )
        for name, (value, confidence) in readings.items()
    }


def box_of(region: Region, profile: GameProfile) -> tuple[float, float, float, float]:
    (x, y, w, h), (width, height) = region, profile.size
    return x / width, y / height, w / width, h / height


def marks_of(profile: GameProfile, screen: str | None, reads: Mapping[str, Read]) -> list[Mark]:
    marks = [Mark(label=screen or "unknown", box=(0, 0, 1, 1), kind="screen", is_sure=bool(screen))]
    buttons = list(profile.screens[screen].taps if screen else profile.buttons)
    if screen == profile.play.screen:
        buttons += profile.held_buttons
        if seen := profile.observation.region:
            marks.append(Mark(label="observation", box=box_of(seen, profile), kind="observation"))
    marks += [button_mark(profile, n) for n in dict.fromkeys(buttons) if n in profile.buttons]
    for name, read in reads.items():
        box = box_of(profile.readouts[name].region, profile)
        marks.append(Mark(label=f"{name} {read}", box=box, kind="reading", is_sure=read.reliable))
    return marks


def gesture_mark(profile: GameProfile, name: str) -> Mark:
    gesture = profile.gestures[name]
    (x0, y0), (x1, y1) = gesture.start, gesture.end or gesture.start
    arrow = "←→"[x1 > x0] if abs(x1 - x0) > abs(y1 - y0) else "↑↓"[y1 > y0]
    box = box_of((min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)), profile)
    return Mark(label=f"{name} {arrow}" if gesture.end else name, box=box, kind="gesture")


def button_mark(profile: GameProfile, name: str) -> Mark:
    x, y = (max(0, each - _BUTTON // 2) for each in profile.buttons[name])
    return Mark(label=name, box=box_of((x, y, _BUTTON, _BUTTON), profile), kind="button")
