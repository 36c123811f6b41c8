"""A device's screen: its size, its density, and how it lies on the panel."""

import re
from dataclasses import dataclass

from rollcast.emulators.android.device.adb import SERVICE_SECONDS, Adb
from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.stream import DeviceError

# An emulator lists its unbound touch screens first, each as a viewport of display -1.
_VIEWPORT = re.compile(r"Viewport(?: INTERNAL)?: displayId=0,.*?orientation=(?:ROTATION_)?(\d+).*")
_FRAME = re.compile(r"physicalFrame=\[(\d+), (\d+), (\d+), (\d+)\], deviceSize=\[(\d+), (\d+)\]")
_SURFACE = re.compile(r"SurfaceOrientation: (?:ROTATION_)?(\d+)")


@dataclass(frozen=True)
class Viewport:
    rotation: int  # in quarter turns
    # The picture's left, top, right and bottom, as shares of the turned panel. It is letterboxed
    # where `wm size` has another shape.
    frame: tuple[float, float, float, float] = (0, 0, 1, 1)

    @classmethod
    def parse(cls, dump: str) -> "Viewport":
        """From what `dumpsys input` prints."""
        if not (found := _VIEWPORT.search(dump) or _SURFACE.search(dump)):
            raise DeviceError("`dumpsys input` does not say how the screen is turned")
        turn = int(found[1])
        rotation = turn if turn < 4 else turn // 90
        if not (frame := _FRAME.search(found[0])):
            return cls(rotation)
        left, top, right, bottom, width, height = map(int, frame.groups())
        return cls(rotation, (left / width, top / height, right / width, bottom / height))

    def spot(self, on_panel: Spot) -> Spot:
        """Where a finger is in the picture, from where it is on the upright panel."""
        (u, v), (left, top, right, bottom) = on_panel, self.frame
        u, v = ((u, v), (v, 1 - u), (1 - u, 1 - v), (1 - v, u))[self.rotation]
        return (u - left) / (right - left), (v - top) / (bottom - top)


def viewport(adb: Adb) -> Viewport:
    return Viewport.parse(adb.check("dumpsys input", SERVICE_SECONDS))


def natural_size(adb: Adb) -> tuple[int, int]:
    """Before any rotation. An override is printed after the physical size."""
    width, height = adb.find(r"(?s).*size: (\d+)x(\d+)", "wm size")
    return int(width), int(height)


def resize(adb: Adb, size: tuple[int, int]) -> None:
    """The density follows, or everything on the screen would change its size."""
    natural = natural_size(adb)
    # The size is set as the device stands, and the game then turns it.
    wanted = sorted(size, reverse=natural[0] > natural[1])
    if list(natural) != wanted:
        (density,) = adb.find(r"(?s).*density: (\d+)", "wm density")
        adb.check("wm size {}x{}".format(*wanted))
        adb.check(f"wm density {max(72, round(int(density) * min(wanted) / min(natural)))}")


def override(adb: Adb, what: str) -> str:
    """The argument of `wm size` or `wm density` that gives what is set now."""
    found = re.search(r"Override \w+: ([\dx]+)", adb.check(f"wm {what}"))
    return found[1] if found else "reset"
