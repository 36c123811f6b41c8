"""Virtual devices behind a real adb server of the test's own."""

import contextlib

from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.display import viewport
from rollcast.emulators.android.device.server import PrivateAdbServer
from rollcast.emulators.android.device.system import restart
from rollcast.emulators.android.teleop.touch_decoder import TouchDecoder
from rollcast.emulators.android.virtual.options import Options
from rollcast.emulators.android.virtual.process import VirtualDevice
from rollcast.emulators.worlds.hillclimb.app import ACTIVITY, PACKAGE
from rollcast.shared.android_profiles.files import SHIPPED, GameFiles


class Rack:
    def __init__(self, stack):
        self._stack = stack
        self.server = stack.enter_context(contextlib.closing(PrivateAdbServer()))
        self.port = self.server.client().port
        # For commands that are given no android.adb.
        self.variables = {"ANDROID_ADB_SERVER_PORT": str(self.port)}

    def device(self, **options):
        options = Options(**{"screencap_seconds": 0.01} | options)
        device = self._stack.enter_context(contextlib.closing(VirtualDevice(options)))
        adb = Adb(self.server, device.serial())
        adb.connect()
        return adb

    def fingers(self, adb):
        """A function that gives the pixels which are held down, as getevent has them."""
        decoder = self._stack.enter_context(contextlib.closing(TouchDecoder(adb)))

        def held():
            return sorted((round(u * 800), round(v * 480)) for u, v in decoder.spots(viewport(adb)))

        return held


def launch(adb):
    restart(adb, PACKAGE, ACTIVITY)


def tell(adb, line):
    """For a device that an actor is using, and may be reconnecting."""
    adb.connect()
    adb.check(line)


def hillclimb(folder, *edits):
    """A copy of the profile, with each (old, new) replaced in its text."""
    GameFiles.read(SHIPPED / "hillclimb").write(folder)
    text = (folder / "profile.toml").read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "profile.toml").write_text(text)
    return GameFiles.read(folder)
