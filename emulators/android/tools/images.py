"""The pictures and regions that commands are given as text."""

import itertools
import re
from pathlib import Path

from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.screencap import screenshot
from rollcast.emulators.android.device.server import AdbServer
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.profile import Region
from rollcast.emulators.android.vision import pictures
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import replacing
from rollcast.shared.records import Array

DEVICE_PREFIX = "adb:"


def image_at(source: str) -> Array:
    """A file, or `adb:SERIAL` for what that device shows now."""
    if not source.startswith(DEVICE_PREFIX):
        return pictures.load(Path(source).expanduser())
    try:
        return shown_by(Adb(AdbServer(), source.removeprefix(DEVICE_PREFIX)))
    except DeviceError as error:
        raise UserError(f"{source}: {error}.") from None


def shown_by(adb: Adb) -> Array:
    adb.connect()
    return screenshot(adb)


def region_of(text: str) -> Region:
    numbers = re.fullmatch(r"\W*?(\d{1,5})[ ,]+(\d{1,5})[ ,]+(\d{1,5})[ ,]+(\d{1,5})\W*", text)
    x, y, width, height = map(int, numbers.groups()) if numbers else (0, 0, 0, 0)
    if not (width and height) or "-" in text:
        raise UserError(f"A region is X,Y,WIDTH,HEIGHT, such as 245,425,110,25, not {text!r}.")
    return x, y, width, height


def paths_for(out: Path, names: list[str], flag: str) -> list[Path]:
    """`out` itself if it is a picture's name, or else new files in that folder."""
    if out.suffix.lower() in (".png", ".jpg", ".jpeg"):
        if len(names) > 1 or out.suffix.lower() != ".png":
            raise UserError(f"{flag} takes a .png file for one picture, or a folder for several.")
        return [out]
    paths: list[Path] = []
    for stem in (re.sub(r"[^\w.-]", "_", name) for name in names):
        numbered = (out / f"{stem}-{number}.png" for number in itertools.count(1))
        paths.append(next(path for path in numbered if not (path in paths or path.exists())))
    return paths


def save(image: Array, path: Path, flag: str) -> Path:
    with replacing(path, flag) as draft:
        draft.write_bytes(pictures.as_png(image))
    return path
