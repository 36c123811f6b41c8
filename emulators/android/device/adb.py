"""One device, as adb reaches it."""

import contextlib
import re
import secrets
import shlex
from typing import BinaryIO

from rollcast.emulators.android.device.server import AdbServer, as_device_error
from rollcast.emulators.android.device.shell import LOOP, Shell, ShellCommand, ShellResult
from rollcast.emulators.android.device.stream import TIMEOUT_SECONDS, DeviceError, Stream

SERVICE_SECONDS = 30.0  # for a command that asks one of Android's services
_PUSH_SECONDS = 60.0


class Adb:
    def __init__(self, server: AdbServer, serial: str) -> None:
        self._server = server
        self.serial = serial

    def connect(self) -> None:
        """Make sure that it answers. A device can be connected, and yet offline or hung."""
        try:
            self.check("true")
        except DeviceError:
            if not re.search(r":\d+$", self.serial):  # adb finds those on USB by itself
                raise
            self.disconnect()
            with as_device_error():
                answer = self._server.client().connect(self.serial, TIMEOUT_SECONDS)
            if not answer.startswith(("connected", "already connected")):
                raise DeviceError(answer.strip()) from None
            self.check("true")

    def disconnect(self) -> None:
        with as_device_error():
            self._server.client().disconnect(self.serial)

    def open(self, service: str) -> Stream:
        with as_device_error(), contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(self._server.client().make_connection())
            for request in (f"host:transport:{self.serial}", service):
                connection.send_command(request)
                connection.check_okay()
            on_failure.pop_all()
        return Stream(connection.conn)

    def start(self, line: str, *, on_terminal: bool = False) -> ShellCommand:
        return ShellCommand(self.open(f"shell,v2,{'pty' if on_terminal else 'raw'}:{line}"))

    def shell(self) -> Shell:
        return Shell(self.start(LOOP))

    def run(
        self, line: str, seconds: float = TIMEOUT_SECONDS, stdin: BinaryIO | None = None
    ) -> ShellResult:
        with contextlib.closing(self.start(line)) as command:
            if stdin:
                command.feed(stdin, seconds)
            return command.finish(seconds)

    def check(
        self, line: str, seconds: float = TIMEOUT_SECONDS, stdin: BinaryIO | None = None
    ) -> str:
        """The output of a command that must succeed."""
        result = self.run(line, seconds, stdin)
        if result.code:
            raise DeviceError(f"`{line}` failed: {result.complaint}")
        return result.text

    def find(self, pattern: str, line: str) -> tuple[str, ...]:
        """The groups of a pattern that the output of a command must match."""
        text = self.check(line, SERVICE_SECONDS)
        if not (found := re.search(pattern, text)):
            raise DeviceError(f"`{line}` printed {text!r:.200}, which makes no sense")
        return found.groups()

    def push(self, file: BinaryIO, path: str) -> None:
        """By the shell, since adbutils' own transfer has no deadline. It appears whole."""
        draft = shlex.quote(f"{path}.{secrets.token_hex(4)}")
        self.check(f"cat > {draft}", _PUSH_SECONDS, file)
        self.check(f"mv {draft} {shlex.quote(path)}")
