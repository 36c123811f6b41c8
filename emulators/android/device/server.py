"""The adb server that devices are reached through."""

import contextlib
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator

import adbutils

from rollcast.emulators.android.device.stream import TIMEOUT_SECONDS, DeviceError
from rollcast.shared.errors import UserError
from rollcast.shared.process.lifecycle import child_environment

_LOOPBACK = ("127.0.0.1", "localhost")
_STARTING_SECONDS = 30.0
# It ends when its input does, however this process ends.
_TETHERED = '"$@" & read -r _; kill $!'


class AdbServer:
    """The user's own. One on this machine is started if it is not running, and left running."""

    def __init__(self, address: str = "") -> None:
        host, _, port = address.rpartition(":")
        self._client = adbutils.AdbClient(host, int(port or 0), socket_timeout=TIMEOUT_SECONDS)
        self.address = f"{self._client.host}:{self._client.port}"
        self._lock = threading.Lock()
        self._is_closed = False

    def client(self) -> adbutils.AdbClient:
        """Ask each time: if adbutils finds no server, it starts one on adb's default port."""
        with self._lock:
            if self._is_closed:  # a thread that was stuck must not start a server on its way out
                raise DeviceError("it is no longer in use")
            if not self._is_up():
                if self._client.host not in _LOOPBACK:
                    raise DeviceError(f"no adb server answers at {self.address} (android.adb)")
                try:
                    self._start(_adb_program(), self._client.port)
                except (adbutils.AdbError, OSError, subprocess.SubprocessError) as error:
                    raise DeviceError(f"adb cannot be started ({error})") from None
                self._wait_until_up()
        return self._client

    def close(self) -> None:
        self._is_closed = True

    def serials(self) -> list[str]:
        with as_device_error():
            return [device.serial for device in self.client().list()]

    def _start(self, adb: str, port: int) -> None:
        subprocess.run(
            [adb, "-P", str(port), "start-server"],
            env={"ADB_MDNS": "0", **child_environment()},  # devices are named, not discovered
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_STARTING_SECONDS,
        )

    def _is_up(self) -> bool:
        with contextlib.suppress(OSError, OverflowError):
            socket.create_connection(
                (self._client.host, self._client.port), TIMEOUT_SECONDS
            ).close()
            return True
        return False

    def _wait_until_up(self) -> None:
        give_up = time.monotonic() + _STARTING_SECONDS
        while not self._is_up():
            if time.monotonic() > give_up:
                raise DeviceError(f"the adb server at {self.address} did not start")
            time.sleep(0.05)


class PrivateAdbServer(AdbServer):
    """On a free port, blind to USB, emulators and the network, and gone with this process."""

    def __init__(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            super().__init__(f"127.0.0.1:{probe.getsockname()[1]}")
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        with self._lock:
            super().close()
            self._stop()

    def _stop(self) -> None:
        if self._process:
            self._process.communicate()
            self._process = None

    def _start(self, adb: str, port: int) -> None:
        self._stop()
        self._process = subprocess.Popen(
            ["sh", "-c", _TETHERED, "sh", adb, "-L", f"tcp:{port}", "nodaemon", "server"],
            env=os.environ | dict.fromkeys(("ADB_MDNS", "ADB_EMU", "ADB_USB"), "0"),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _adb_program() -> str:
    try:
        return str(adbutils.adb_path())
    except (adbutils.AdbError, OSError):
        raise UserError(
            "There is no adb that runs on this machine, and the `android` extra brings none for "
            "ARM Linux. Install it, as with `apt install adb`, or give its path in "
            "ADBUTILS_ADB_PATH."
        ) from None


@contextlib.contextmanager
def as_device_error() -> Iterator[None]:
    try:
        yield
    except (adbutils.AdbTimeout, TimeoutError):
        raise DeviceError("it has stopped answering") from None
    except (adbutils.AdbError, OSError, EOFError) as error:
        problem = str(error).strip().splitlines()[0] if str(error).strip() else repr(error)
        raise DeviceError(problem.replace("Unknown data: b''", "adb hung up")) from None
