"""Where a person's fingers are, from what `getevent` prints."""

import re
from dataclasses import dataclass

Spot = tuple[float, float]  # shares of the width and the height, as the screen is now turned

_LABELS = {
    "EV_SYN": 0x00,
    "EV_KEY": 0x01,
    "EV_ABS": 0x03,
    "SYN_REPORT": 0x00,
    "SYN_MT_REPORT": 0x02,
    "BTN_TOUCH": 0x14A,
    "ABS_MT_SLOT": 0x2F,
    "ABS_MT_POSITION_X": 0x35,
    "ABS_MT_POSITION_Y": 0x36,
    "ABS_MT_TRACKING_ID": 0x39,
    "UP": 0,
    "DOWN": 1,
}
REPORT, _FINGER_REPORT, BUTTON = (0x00, 0x00), (0x00, 0x02), (0x01, 0x14A)
SLOT, X, Y, TRACKING_ID = (0x03, 0x2F), (0x03, 0x35), (0x03, 0x36), (0x03, 0x39)
LIFTED = 0xFFFFFFFF

_EVENT = re.compile(
    r"\s*(?:\[\s*[\d.]+\]\s*)?(?:(?P<device>/dev/input/\w+):\s*)?"
    r"(?P<words>(?:EV_\w+|[0-9a-f]{4})\s+\w+\s+\w{1,8})(?:\s+rate \d+)?\s*"
)
_AXIS = r"(?:\b{:04x}|{})\s*: value -?\d+, min (-?\d{{1,10}}), max (-?\d{{1,10}})\b"


@dataclass(frozen=True)
class TouchScreen:
    device: str
    x: tuple[int, int]  # the ranges of its axes, which are often not pixels
    y: tuple[int, int]

    def spot(self, x: int, y: int) -> Spot:
        """On the upright panel."""
        u, v = ((at - low) / (high - low + 1) for at, (low, high) in ((x, self.x), (y, self.y)))
        return u, v


def touch_screens(listing: str) -> list[TouchScreen]:
    """From `getevent -p`, with or without labels. An emulator has several."""
    found = []
    for device, about in re.findall(r"(?s)add device \d+: (\S+)(.*?)(?=add device|\Z)", listing):
        x, y = (
            re.search(_AXIS.format(_LABELS[label], label), about)
            for label in ("ABS_MT_POSITION_X", "ABS_MT_POSITION_Y")
        )
        if x and y and all(int(axis[1]) < int(axis[2]) for axis in (x, y)):
            found.append(TouchScreen(device, (int(x[1]), int(x[2])), (int(y[1]), int(y[2]))))
    return found


class Fingers:
    """Follows one touch screen, in multi-touch protocol A or B. Other lines are ignored."""

    def __init__(self, screen: TouchScreen) -> None:
        self._screen = screen
        self._slot = 0
        self._positions: dict[
            int, dict[tuple[int, int], int]
        ] = {}  # B keeps a slot's last position
        self._touching: set[int] = set()
        self._listed: list[dict[tuple[int, int], int]] = []  # A lists every finger each time
        self._is_protocol_a = False
        self._down: list[tuple[int, int]] = []

    def spots(self) -> list[Spot]:
        """On the upright panel."""
        return [self._screen.spot(x, y) for x, y in self._down]

    def feed(self, line: str) -> None:
        found = _EVENT.fullmatch(line)
        if not found or found["device"] not in (None, self._screen.device):
            return
        try:
            kind, code, value = (
                _LABELS[word] if word in _LABELS else int(word, 16)
                for word in found["words"].split()
            )
        except ValueError:  # a label that is of no concern
            return
        self._apply((kind, code), value)

    def _apply(self, event: tuple[int, int], value: int) -> None:
        if event == SLOT:
            self._slot = value
        elif event == TRACKING_ID:
            (self._touching.discard if value == LIFTED else self._touching.add)(self._slot)
        elif event in (X, Y):
            self._positions.setdefault(self._slot, {})[event] = value
        elif event == _FINGER_REPORT:
            self._is_protocol_a = True
            self._listed.append(self._positions.pop(self._slot, {}))
        elif event == BUTTON and not value:
            self._touching.clear()
            self._listed.clear()
        elif event == REPORT:
            in_slots = [self._positions.get(slot, {}) for slot in sorted(self._touching)]
            positions = self._listed if self._is_protocol_a else in_slots
            self._down = [
                (position[X], position[Y]) for position in positions if len(position) == 2
            ]
            self._listed = []
