"""Android's own commands, for its state and its apps."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from rollcast.emulators.android.device.adb import SERVICE_SECONDS, Adb
from rollcast.emulators.android.device.stream import DeviceError

FULL_SCREEN_NOTICE = "immersive_mode_confirmations"
NOTIFICATIONS, NOTIFICATIONS_API = "android.permission.POST_NOTIFICATIONS", 33  # Android 13 asks

_INSTALL_SECONDS = 600.0


def has_booted(adb: Adb) -> bool:
    return adb.check("getprop sys.boot_completed") == "1"


def api_level(adb: Adb) -> int:
    return int(adb.find(r"(\d+)", "getprop ro.build.version.sdk")[0])


def abis(adb: Adb) -> list[str]:
    """The instruction sets that it runs, with the one that it prefers first."""
    return adb.check("getprop ro.product.cpu.abilist").split(",")


def is_installed(adb: Adb, package: str) -> bool:
    return adb.run(f"pm path {package}", SERVICE_SECONDS).text.startswith("package:")


def apps(adb: Adb) -> list[str]:
    """The packages that did not come with Android."""
    listing = adb.check("pm list packages -3", SERVICE_SECONDS)
    return sorted(re.findall(r"(?m)^package:([\w.]+)\s*$", listing))


def is_running(adb: Adb, package: str) -> bool:
    return bool(adb.run(f"pidof {package}").text)


def app_in_front(adb: Adb) -> str | None:
    """Its package, if Android will say."""
    text = adb.run("dumpsys activity activities", SERVICE_SECONDS).text
    front = re.search(r"(?:Resumed|Focused)Activity[:=].*? u\d+ ([\w.]+)/", text)
    return front[1] if front else None


def is_at_home(adb: Adb) -> bool | None:
    """Whether the launcher is in front, if Android will say."""
    front = app_in_front(adb)
    return bool(re.search(r"launcher|\.home\b", front)) if front else None


def restart(adb: Adb, package: str, activity: str) -> None:
    adb.check(f"am force-stop {package}", SERVICE_SECONDS)
    if not is_installed(adb, package):
        raise DeviceError(f"{package} is not installed. `rollcast android setup` installs it")
    # Either notice would cover the game at its first launch.
    adb.run(f"settings put secure {FULL_SCREEN_NOTICE} confirmed", SERVICE_SECONDS)
    if api_level(adb) >= NOTIFICATIONS_API:
        adb.run(f"pm set-permission-flags {package} {NOTIFICATIONS} user-fixed", SERVICE_SECONDS)
    component = f"{package}/{activity}" if activity else _launcher_activity(adb, package)
    line = f"am start -n {shlex.quote(component)}"
    result = adb.run(line, SERVICE_SECONDS)
    if result.code or b"Error" in result.output + result.errors:  # `am` exits 0 regardless
        raise DeviceError(f"{package} did not start: {result.complaint}")


def install(adb: Adb, apks: Sequence[Path]) -> None:
    """An app and its splits, in one session."""
    (session,) = adb.find(r"\[(\d+)\]", "pm install-create -r")
    try:
        for number, path in enumerate(apks):
            with path.open("rb") as file:
                line = f"pm install-write -S {path.stat().st_size} {session} {number}.apk -"
                adb.check(line, _INSTALL_SECONDS, file)
        result = adb.run(f"pm install-commit {session}", _INSTALL_SECONDS)
        if not result.text.startswith("Success"):
            has_other_code = "NO_MATCHING_ABIS" in result.complaint
            advice = f". It needs a build for {' or '.join(abis(adb))}" if has_other_code else ""
            raise DeviceError(f"Android refused the app: {result.complaint}{advice}")
    except (DeviceError, OSError):
        adb.run(f"pm install-abandon {session}")
        raise


def put_expansion(adb: Adb, package: str, obb: Path) -> None:
    folder = f"/sdcard/Android/obb/{package}"
    adb.check(f"mkdir -p {folder}")
    with obb.open("rb") as file:
        adb.push(file, f"{folder}/{obb.name}")


def _launcher_activity(adb: Adb, package: str) -> str:
    """Not by `monkey`, which fails on a device with no physical keys."""
    line = f"cmd package resolve-activity --brief -c android.intent.category.LAUNCHER {package}"
    found = re.search(rf"(?m)^\s*({re.escape(package)}/\S+)", adb.run(line, SERVICE_SECONDS).text)
    if not found:
        raise DeviceError(f"{package} has no icon to start it by. Set `activity` in the profile")
    return found[1]
