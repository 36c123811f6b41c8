"""Android's own commands, for its state and its apps."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.stream import DeviceError

ANIMATIONS = ("window_animation_scale", "transition_animation_scale", "animator_duration_scale")

_APP_SECONDS = 30.0
_INSTALL_SECONDS = 600.0


def has_booted(adb: Adb) -> bool:
    return adb.check("getprop sys.boot_completed") == "1"


def api_level(adb: Adb) -> int:
    return int(_find(r"(\d+)", adb, "getprop ro.build.version.sdk")[0])


def natural_size(adb: Adb) -> tuple[int, int]:
    """Before any rotation. An override is printed after the physical size."""
    width, height = _find(r"(?s).*size: (\d+)x(\d+)", adb, "wm size")
    return int(width), int(height)


def rotation(adb: Adb) -> int:
    """In quarter turns."""
    pattern = r"(?:SurfaceOrientation: |Viewport INTERNAL:.*?orientation=)(?:ROTATION_)?(\d+)"
    turn = int(_find(pattern, adb, "dumpsys input")[0])
    return turn if turn < 4 else turn // 90


def is_installed(adb: Adb, package: str) -> bool:
    return adb.run(f"pm path {package}", _APP_SECONDS).text.startswith("package:")


def is_running(adb: Adb, package: str) -> bool:
    return bool(adb.run(f"pidof {package}").text)


def is_at_home(adb: Adb) -> bool | None:
    """Whether the launcher is in front, if Android will say."""
    text = adb.run("dumpsys activity activities", _APP_SECONDS).text
    front = re.search(r"(?:Resumed|Focused)Activity[:=].*? u\d+ ([\w.]+)/", text)
    return bool(re.search(r"launcher|\.home\b", front[1])) if front else None


def restart(adb: Adb, package: str, activity: str) -> None:
    adb.check(f"am force-stop {package}", _APP_SECONDS)
    if not is_installed(adb, package):
        raise DeviceError(f"{package} is not installed. `rollcast android setup` installs it")
    line = (
        f"am start -n {shlex.quote(f'{package}/{activity}')}"
        if activity
        else f"monkey -p {package} -c android.intent.category.LAUNCHER 1"
    )
    result = adb.run(line, _APP_SECONDS)
    if result.code or b"Error" in result.output + result.errors:  # `am` exits 0 regardless
        raise DeviceError(f"{package} did not start: {result.complaint}")


def install(adb: Adb, apks: Sequence[Path]) -> None:
    """An app and its splits, in one session."""
    (session,) = _find(r"\[(\d+)\]", adb, "pm install-create -r")
    try:
        for number, path in enumerate(apks):
            with path.open("rb") as file:
                line = f"pm install-write -S {path.stat().st_size} {session} {number}.apk -"
                adb.check(line, _INSTALL_SECONDS, file)
        result = adb.run(f"pm install-commit {session}", _INSTALL_SECONDS)
        if not result.text.startswith("Success"):
            raise DeviceError(f"Android refused the app: {result.complaint}")
    except (DeviceError, OSError):
        adb.run(f"pm install-abandon {session}")
        raise


def _find(pattern: str, adb: Adb, line: str) -> tuple[str, ...]:
    text = adb.check(line, _APP_SECONDS)
    if not (found := re.search(pattern, text)):
        raise DeviceError(f"`{line}` printed {text!r:.200}, which makes no sense")
    return found.groups()
