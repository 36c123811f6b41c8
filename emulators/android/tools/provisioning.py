"""What `status`, `setup`, `reset` and `restart` do on one device. Each says how it went."""

import shlex
import time

from rollcast.emulators.android.device import display, system
from rollcast.emulators.android.device.adb import SERVICE_SECONDS, Adb
from rollcast.emulators.android.device.screencap import screenshot
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.profile import GameProfile
from rollcast.emulators.android.tools.app_files import AppFiles
from rollcast.emulators.android.vision.pictures import is_turned, size_of
from rollcast.emulators.android.vision.screen_reader import ScreenReader

_ANIMATIONS = ("window_animation_scale", "transition_animation_scale", "animator_duration_scale")
_UNDO = "rollcast_undo_setup"
_RETRY_SECONDS = 1.0
_LEAST_CONTRAST = 8  # in a frame that is not blank


def describe(adb: Adb, screen_reader: ScreenReader | None) -> str:
    adb.connect()
    if not system.has_booted(adb):
        return "booting"
    image = screenshot(adb)
    facts = ["online", f"API level {system.api_level(adb)}", "{}×{}".format(*size_of(image))]
    if screen_reader and system.is_running(adb, screen_reader.profile.package):
        screen = screen_reader.view(image).screen
        facts.append(f"on the screen {screen}" if screen else "on an unknown screen")
    elif screen_reader:
        is_installed = system.is_installed(adb, screen_reader.profile.package)
        facts.append(f"the game is not {'running' if is_installed else 'installed'}")
    return ", ".join(facts)


def restart(adb: Adb, profile: GameProfile) -> str:
    adb.connect()
    system.restart(adb, profile.package, profile.activity)
    return f"restarted {profile.package}"


def set_up(adb: Adb, profile: GameProfile, app: AppFiles, boot_seconds: float) -> str:
    _wait_for_boot(adb, boot_seconds)
    if apks := app.apks_for(system.abis(adb)):
        system.install(adb, apks)
    for obb in app.obbs:
        system.put_expansion(adb, profile.package, obb)
    if _undoing(adb) is None:  # kept on the device, so that any host can undo it
        adb.check(f"settings put global {_UNDO} {shlex.quote(_as_it_is(adb))}")
    for name in _ANIMATIONS:
        adb.check(f"settings put global {name} 0")
    display.resize(adb, profile.size)
    system.restart(adb, profile.package, profile.activity)

    give_up = time.monotonic() + profile.navigation.launch
    while is_turned(image := screenshot(adb), profile.size) or image.std() < _LEAST_CONTRAST:
        if time.monotonic() > give_up:
            raise DeviceError(f"{profile.package} was started, but is not on the screen")
        time.sleep(_RETRY_SECONDS)
    return "ready, with the game on a screen of {}×{}".format(*size_of(image))


def undo_set_up(adb: Adb) -> str:
    """A screen's size outlasts a reboot. The game stays installed."""
    adb.connect()
    if (line := _undoing(adb)) is None:
        return "there is no setup to undo. `adb shell wm size reset` gives the panel's own size"
    adb.check(line, SERVICE_SECONDS)
    adb.check(f"settings delete global {_UNDO}")
    return "its screen is {}×{} again".format(*display.natural_size(adb))


def _undoing(adb: Adb) -> str | None:
    line = adb.check(f"settings get global {_UNDO}")
    return None if line == "null" else line


def _as_it_is(adb: Adb) -> str:
    """A command line that brings back all that `set_up` changes."""
    lines = [f"wm {what} {display.override(adb, what)}" for what in ("size", "density")]
    for name in _ANIMATIONS:
        scale = adb.check(f"settings get global {name}").replace("null", "1")
        lines.append(f"settings put global {name} {shlex.quote(scale)}")
    return " && ".join(lines)


def _wait_for_boot(adb: Adb, seconds: float) -> None:
    give_up = time.monotonic() + seconds
    while True:
        try:
            adb.connect()
            if system.has_booted(adb):
                return
            problem = "it is still booting"
        except DeviceError as error:
            problem = str(error)
        if time.monotonic() > give_up:
            raise DeviceError(f"after {seconds:g} s, {problem}")
        time.sleep(_RETRY_SECONDS)
