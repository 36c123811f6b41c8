"""Where devices come from, and how each is restarted: the user's own, or virtual ones."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections import Counter
from typing import Protocol

from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.server import AdbServer, PrivateAdbServer
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.virtual.options import Options
from rollcast.emulators.android.virtual.process import VirtualDevice
from rollcast.shared import seeds
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.process.lifecycle import child_environment, describe_exit
from rollcast.shared.records import printable

_COMMAND_SECONDS = 120.0


class Fleet(Protocol):
    """Each device is used by one thread."""

    can_restart: bool

    def reach(self, name: str) -> Adb: ...

    def restart(self, name: str) -> None: ...

    def let_go(self, name: str) -> None: ...

    def close(self) -> None: ...


def fleet_for(settings: AndroidSettings, seed: int) -> Fleet:
    return ListedFleet(settings) if settings.devices else VirtualFleet(seed)


class ListedFleet:
    def __init__(self, settings: AndroidSettings) -> None:
        self._settings = settings
        self._server = AdbServer(settings.adb)
        self.can_restart = bool(settings.restart_command)

    def reach(self, name: str) -> Adb:
        return Adb(self._server, name)

    def restart(self, name: str) -> None:
        """No shell reads the command, so a serial stays one word."""
        host, _, port = name.rpartition(":")
        number = str(self._settings.devices.index(name))
        values = {"serial": name, "host": host or name, "port": host and port, "number": number}
        command = [
            re.sub(r"\{(serial|host|port|number)\}", lambda found: values[found[1]], word)
            for word in self._settings.restart_command
        ]
        if problem := _run(command):
            raise DeviceError(f"android.restart_command {problem}")

    def let_go(self, name: str) -> None:
        pass

    def close(self) -> None:
        self._server.close()


class VirtualFleet:
    """A device runs only while it is held, behind an adb server that is this process's own."""

    can_restart = True

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._server = PrivateAdbServer()
        self._devices: dict[str, VirtualDevice] = {}
        self._starts: Counter[str] = Counter()

    def reach(self, name: str) -> Adb:
        if name in self._devices and self._devices[name].process.poll() is not None:
            self.let_go(name)
        if name not in self._devices:
            self._starts[name] += 1
            seed = seeds.derive(self._seed, name, self._starts[name])
            self._devices[name] = VirtualDevice(Options(seed=seed))
        return Adb(self._server, self._devices[name].serial())

    def restart(self, name: str) -> None:
        self.let_go(name)

    def let_go(self, name: str) -> None:
        if device := self._devices.pop(name, None):
            device.close()
            # Or adb would keep knocking at a port that something else may take.
            with contextlib.suppress(DeviceError):
                Adb(self._server, device.serial()).disconnect()

    def close(self) -> None:
        for device in list(self._devices.values()):
            device.close()
        self._server.close()


def _run(command: list[str]) -> str | None:
    """What went wrong, if anything."""
    with (
        tempfile.TemporaryFile() as said
    ):  # not a pipe, which an emulator that it starts would keep
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                env=child_environment(),
                start_new_session=True,
            )
        except OSError as error:
            return f"cannot run {command[0]}: {error.strerror}"
        try:
            code = process.wait(_COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"took over {_COMMAND_SECONDS:g} s"
        said.seek(0)
        words = printable(said.read(300).decode(errors="replace"), 300).strip()
    return f"{describe_exit(code)}: {words}" if code else None
