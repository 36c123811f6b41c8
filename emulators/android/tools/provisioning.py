"""What `status`, `setup` and `restart` do on one device. Each says how it went."""

import contextlib
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.screencap import screenshot
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.profile import GameProfile
from rollcast.emulators.android.vision.pictures import is_turned, size_of
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.errors import UserError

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


def set_up(adb: Adb, profile: GameProfile, apks: Sequence[Path], boot_seconds: float) -> str:
    _wait_for_boot(adb, boot_seconds)
    if apks:
        system.install(adb, apks)
    for name in system.ANIMATIONS:
        adb.check(f"settings put global {name} 0")
    natural = system.natural_size(adb)
    # The size is set as the device stands, and the game then turns it.
    wanted = sorted(profile.size, reverse=natural[0] > natural[1])
    if list(natural) != wanted:
        adb.check("wm size {}x{}".format(*wanted))
    system.restart(adb, profile.package, profile.activity)

    give_up = time.monotonic() + profile.navigation.launch
    while is_turned(image := screenshot(adb), profile.size) or image.std() < _LEAST_CONTRAST:
        if time.monotonic() > give_up:
            raise DeviceError(f"{profile.package} was started, but is not on the screen")
        time.sleep(_RETRY_SECONDS)
    return "ready, with the game on a screen of {}×{}".format(*size_of(image))


@contextlib.contextmanager
def unpacked(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """The APKs among files, in folders, and in bundles such as `.xapk` and `.apks`."""
    with tempfile.TemporaryDirectory() as scratch:
        apks: list[Path] = []
        for path in paths:
            if path.is_dir():
                found = [each for each in sorted(path.iterdir()) if _is_apk(each.name)]
            elif not zipfile.is_zipfile(path):
                raise UserError(
                    f"--apk: {path} is {'not an APK' if path.exists() else 'not there'}."
                )
            else:
                found = [path] if _is_apk(path.name) else _extracted(path, Path(scratch), len(apks))
            if not found:
                raise UserError(f"--apk: there is no .apk file in {path}.")
            apks += found
        yield apks


def _is_apk(name: str) -> bool:
    return name.lower().endswith(".apk") and not Path(name).name.startswith(".")


def _extracted(bundle: Path, folder: Path, first: int) -> list[Path]:
    paths = []
    try:
        with zipfile.ZipFile(bundle) as archive:
            for number, name in enumerate(filter(_is_apk, archive.namelist()), first):
                paths.append(folder / f"{number}.apk")
                with archive.open(name) as inside, paths[-1].open("wb") as outside:
                    shutil.copyfileobj(inside, outside)
    except (OSError, zipfile.BadZipFile, RuntimeError) as error:
        raise UserError(f"--apk: cannot unpack {bundle}: {error}.") from None
    return paths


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
