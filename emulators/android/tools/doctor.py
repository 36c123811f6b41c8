"""Checks a profile and its devices as training would use them, without touching the game."""

import contextlib
import time
from collections.abc import Iterator

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.profile import Play
from rollcast.emulators.android.game.task import Task
from rollcast.emulators.android.play.timing import too_slow
from rollcast.emulators.android.tools.checks import CheckResult, Level
from rollcast.emulators.android.tools.target import AndroidTarget
from rollcast.emulators.android.vision.pictures import size_of
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.records import Array

_WATCH_SECONDS = 3.0
_SAME_SHAPE = 0.03  # of the ratio of the sides


def examine(target: AndroidTarget) -> list[CheckResult]:
    found, screen_reader = [], None
    if target.game:
        Task(target.game)  # for its functions
        screen_reader = ScreenReader(target.game)
        lacks = screen_reader.missing()
        found += [CheckResult("problem", "profile", f"It lacks {each}.") for each in lacks]
        found += (
            [] if lacks else [CheckResult("ok", "profile", f"{target.game.folder} is calibrated.")]
        )
    for name, result in target.on_each(
        lambda adb: list(_of(adb, target.settings, screen_reader))
    ).items():
        if isinstance(result, DeviceError):
            found.append(CheckResult("problem", name, f"It cannot be used: {result}."))
        else:
            found += [CheckResult(level, name, detail) for level, detail in result]
    return found


def _of(
    adb: Adb, settings: AndroidSettings, screen_reader: ScreenReader | None
) -> Iterator[tuple[Level, str]]:
    period = (screen_reader.profile.play if screen_reader else Play()).period
    with contextlib.closing(Device(adb, settings, period)) as device:
        yield "ok", f"It answers, with API level {system.api_level(adb)}."
        yield _pace(device, period)
        image = device.frame().image
    if screen_reader is None:
        return
    package = screen_reader.profile.package
    if not system.is_installed(adb, package):
        yield "problem", f"{package} is not installed. Run `rollcast android setup`."
    elif not system.is_running(adb, package):
        yield "ok", f"{package} is installed. Training will start it."
    else:
        yield _recognition(screen_reader, image)


def _pace(device: Device, period: float) -> tuple[Level, str]:
    before, started = device.capture.count, time.monotonic()
    time.sleep(_WATCH_SECONDS)
    device.capture.wait(0, 0)  # which raises if it has failed meanwhile
    frames = device.capture.count - before
    if device.method == "scrcpy" and not frames:
        return "ok", "scrcpy capture works. It can be timed only while the screen moves."
    seconds = (time.monotonic() - started) / max(1, frames)
    if warning := too_slow(device, seconds, period):
        hint = " A screen that hardly moves also sends few." if device.method == "scrcpy" else ""
        return "warning", warning + hint
    return "ok", f"{device.method} capture gives {1 / seconds:.0f} frames a second."


def _recognition(screen_reader: ScreenReader, image: Array) -> tuple[Level, str]:
    (width, height), wanted = size_of(image), screen_reader.profile.size
    if abs(width * wanted[1] / (height * wanted[0]) - 1) > _SAME_SHAPE:
        return "warning", (
            f"Its screen is {width}×{height}, and the profile's {wanted[0]}×{wanted[1]} has "
            "another shape. Run `rollcast android setup`."
        )
    if screen := screen_reader.view(image).screen:
        return "ok", f"It shows the screen {screen}."
    return "warning", "It shows a screen that the profile does not know, so it would be parked."
