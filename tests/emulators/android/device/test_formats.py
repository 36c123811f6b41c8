"""What screencap and getevent print, as different devices print it."""

import struct

import numpy as np
import pytest

from rollcast.emulators.android.device import getevent
from rollcast.emulators.android.device.display import Viewport
from rollcast.emulators.android.device.screencap import from_png, from_raw
from rollcast.emulators.android.vision.pictures import as_png

RED_THEN_BLUE = [[[255, 0, 0], [0, 0, 255]]]
PIXELS = {
    1: bytes([255, 0, 0, 255, 0, 0, 255, 255]),
    2: bytes([255, 0, 0, 0, 0, 0, 255, 0]),
    3: bytes([255, 0, 0, 0, 0, 255]),
    4: struct.pack("<HH", 0xF800, 0x001F),
    5: bytes([0, 0, 255, 255, 255, 0, 0, 255]),
}
WARNING = b"[Warning] Multiple displays were found.\nDefaulting to the first.\n"


@pytest.mark.parametrize("before", [b"", WARNING])
@pytest.mark.parametrize("colour_space", [b"", b"\1\0\0\0"])
@pytest.mark.parametrize("kind", PIXELS)
def test_every_raw_format_and_header_gives_the_same_picture(kind, colour_space, before):
    data = before + struct.pack("<III", 2, 1, kind) + colour_space + PIXELS[kind]
    assert np.abs(from_raw(data).astype(int) - RED_THEN_BLUE).max() < 8


def test_a_capture_that_failed_is_no_picture():
    png = as_png(np.uint8(RED_THEN_BLUE))
    assert from_png(WARNING + png).tolist() == RED_THEN_BLUE
    for data in (b"", WARNING, struct.pack("<III", 2, 1, 1) + PIXELS[1][:-1], png[:30]):
        assert from_raw(data) is None
        assert from_png(data) is None


LISTING = """add device 1: /dev/input/event0
  name:     "keys"
  events:
    KEY (0001): 0072  0073
could not get driver version for /dev/input/mice, Not a typewriter
add device 2: /dev/input/event2
  name:     "touch"
  events:
    ABS (0003): 002f  : value 0, min 0, max 9, fuzz 0, flat 0, resolution 0
                0035  : value 0, min 0, max 999, fuzz 0, flat 0, resolution 0
                ABS_MT_POSITION_Y     : value 0, min 100, max 2099, fuzz 0, flat 0, resolution 0
"""
[SCREEN] = getevent.touch_screens(LISTING)


def spots_after_each(*reports):
    fingers, seen = getevent.Fingers(SCREEN), []
    for report in reports:
        for line in report.split("|"):
            fingers.feed(line + "\r")
        seen.append(fingers.spots())
    return seen


def test_axes_are_not_pixels_and_follow_the_rotation():
    assert getevent.TouchScreen("/dev/input/event2", (0, 999), (100, 2099)) == SCREEN
    turned = [Viewport(rotation).spot(SCREEN.spot(250, 350)) for rotation in range(4)]
    assert turned == [(0.25, 0.125), (0.125, 0.75), (0.75, 0.875), (0.875, 0.25)]


@pytest.mark.parametrize(
    ("dump", "viewport"),
    [
        ("  SurfaceOrientation: 3", Viewport(3)),
        ("Viewport: displayId=0, orientation=1, logicalFrame=[0, 0, 8, 4]", Viewport(1)),
        (
            "Viewport INTERNAL: displayId=-1, port=<none>, orientation=0, deviceSize=[0, 0]\n"
            "Viewport INTERNAL: displayId=0, port=0, orientation=ROTATION_270, "
            "physicalFrame=[200, 0, 1800, 960], deviceSize=[2000, 960], isActive=[1]",
            Viewport(3, (0.1, 0, 0.9, 1)),
        ),
    ],
)
def test_the_viewport_is_that_of_the_real_display(dump, viewport):
    assert Viewport.parse(dump) == viewport


def test_protocol_b_keeps_each_slots_last_place_and_needs_no_btn_touch():
    assert spots_after_each(
        "shell@phone:/ $ getevent|0003 0039 00000007|0003 0035 000000fa|0003 0036 0000044c",
        "0000 0000 00000000 rate 60",
        "0003 002f 00000001|0003 0039 00000008|0003 0035 000001f4|0003 0036 00000064|0000 0000 0",
        "0003 002f 00000000|0003 0039 ffffffff|0000 0000 00000000",
        "0003 0039 00000009|0003 0035 000002ee|/dev/input/event0: 0003 0035 00000001|0000 0000 0",
    ) == [[], [(0.25, 0.5)], [(0.25, 0.5), (0.5, 0)], [(0.5, 0)], [(0.75, 0.5), (0.5, 0)]]


def test_protocol_a_lists_every_finger_each_time_with_labels_and_times():
    def lines(*events):
        return "|".join(f"[   12.345678] /dev/input/event2: {event}" for event in events)

    x, y = (
        "EV_ABS       ABS_MT_POSITION_X    000001f4",
        "EV_ABS       ABS_MT_POSITION_Y    0000044c",
    )
    finger, report = "EV_SYN       SYN_MT_REPORT        00000000", "EV_SYN  SYN_REPORT  00000000"
    other = "EV_ABS       ABS_MT_PRESSURE      00000030"
    assert spots_after_each(
        lines("EV_KEY  BTN_TOUCH  DOWN", x, y, other, finger, report),
        lines(x, y, finger, x.replace("1f4", "000"), y, finger, report),
        lines(finger, report),
        lines(x, y, finger, report),
        lines("EV_KEY  BTN_TOUCH  UP", report),
    ) == [[(0.5, 0.5)], [(0.5, 0.5), (0, 0.5)], [], [(0.5, 0.5)], []]
