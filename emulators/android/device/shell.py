"""Commands on a device, by adb's shell protocol, which keeps errors and exit codes apart."""

import secrets
import struct
import time
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO

from rollcast.emulators.android.device.stream import TIMEOUT_SECONDS, DeviceError, Stream
from rollcast.shared.records import printable

HEADER = struct.Struct("<BI")  # channel, length
# Unlike `sh`, this prints no prompt.
LOOP = 'while read -r line; do eval "$line" </dev/null; done'

_MAX_OUTPUT_BYTES = 256 << 20
_INPUT_BYTES = 32 << 10


class ShellChannel(IntEnum):
    STDIN = 0
    STDOUT = 1
    STDERR = 2
    EXIT = 3
    CLOSE_STDIN = 4


@dataclass
class ShellResult:
    output: bytearray
    errors: bytearray
    code: int | None = None

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace").strip()

    @property
    def complaint(self) -> str:
        said = (self.errors or self.output).decode(errors="replace")
        return printable(" ".join(said.split()), 300) or f"exit code {self.code}"


class ShellCommand:
    """One that is running."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.close = stream.close

    def send(
        self,
        data: bytes,
        channel: ShellChannel = ShellChannel.STDIN,
        seconds: float = TIMEOUT_SECONDS,
    ) -> None:
        self._stream.write(HEADER.pack(channel, len(data)) + data, seconds)

    def feed(self, file: BinaryIO, seconds: float) -> None:
        while data := file.read(_INPUT_BYTES):
            self.send(data, seconds=seconds)
        self.send(b"", ShellChannel.CLOSE_STDIN)

    def receive(self, result: ShellResult, seconds: float | None) -> None:
        """Add the next thing that it says."""
        channel, length = HEADER.unpack(self._stream.read(HEADER.size, seconds))
        if length + len(result.output) + len(result.errors) > _MAX_OUTPUT_BYTES:
            raise DeviceError("a command printed without end")
        data = self._stream.read(length)
        if channel == ShellChannel.EXIT:
            result.code = int.from_bytes(data)
        else:
            (result.output if channel == ShellChannel.STDOUT else result.errors).extend(data)

    def finish(self, seconds: float, last_words: bytes | None = None) -> ShellResult:
        """All that it says until it exits, or until its output ends with `last_words`."""
        result, give_up = ShellResult(bytearray(), bytearray()), time.monotonic() + seconds
        while result.code is None and not (last_words and result.output.endswith(last_words)):
            if (left := give_up - time.monotonic()) <= 0:
                raise DeviceError("it has stopped answering")
            self.receive(result, left)
        return result


class Shell:
    """One connection for any number of commands, each in turn. It must be running LOOP."""

    def __init__(self, command: ShellCommand) -> None:
        self._command = command
        self._mark = secrets.token_hex(8).encode()
        self.close = command.close

    def run(self, line: str, seconds: float = TIMEOUT_SECONDS) -> ShellResult:
        self._command.send(b"%s; echo %s$?%s\n" % (line.encode(), self._mark, self._mark))
        result = self._command.finish(seconds, self._mark + b"\n")
        if result.code is not None:
            raise DeviceError(f"its shell has ended ({result.complaint})")
        result.output, code, _ = result.output.rsplit(self._mark, 2)
        result.code = int(code)
        return result
