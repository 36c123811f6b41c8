"""A virtual device in a process of its own, which ends when this one does."""

import subprocess
import sys

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.virtual.options import Options
from rollcast.shared.process.lifecycle import child_environment

_DAEMON = "rollcast.emulators.android.virtual.daemon"


class VirtualDevice:
    def __init__(self, options: Options) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", _DAEMON, options.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=child_environment() | {"OMP_NUM_THREADS": "1"},
        )
        self._serial = ""

    def serial(self) -> str:
        """Waits until it is listening."""
        assert self.process.stdout
        if not (self._serial or self.process.stdout.closed):
            self._serial = self.process.stdout.readline().strip()
        if not self._serial.startswith("127."):
            raise DeviceError(f"the virtual device did not start: {self._serial or 'it crashed'}")
        return self._serial

    def close(self) -> None:
        with self.process:
            self.process.kill()
