"""A command's input and output, on a plain adb stream or in the shell protocol."""

from rollcast.emulators.android.device.shell import HEADER, ShellChannel
from rollcast.emulators.android.virtual.transport import Socket

_MAX_LINE = 1 << 16


class Terminal:
    def __init__(self, socket: Socket, *, is_framed: bool) -> None:
        self._socket = socket
        self._is_framed = is_framed
        self._unread = b""
        self._has_ended = False

    async def write(self, data: bytes, channel: ShellChannel = ShellChannel.STDOUT) -> None:
        await self._socket.write(
            HEADER.pack(channel, len(data)) + data if self._is_framed else data
        )

    async def print(self, text: object, channel: ShellChannel = ShellChannel.STDOUT) -> None:
        await self.write(f"{text}\n".encode(), channel)

    async def exit(self, code: int) -> None:
        if self._is_framed:
            await self.write(bytes([code]), ShellChannel.EXIT)

    async def read(self) -> bytes:
        """Nothing, once the input has ended."""
        data, self._unread = self._unread, b""
        if not (data or self._is_framed):
            return await self._socket.read()
        while not (data or self._has_ended):
            channel, length = HEADER.unpack(await self._socket.read_exactly(HEADER.size))
            body = await self._socket.read_exactly(length)
            self._has_ended = channel == ShellChannel.CLOSE_STDIN
            data = body if channel == ShellChannel.STDIN else b""
        return data

    async def read_line(self) -> str | None:
        line = b""
        while b"\n" not in line and len(line) < _MAX_LINE and (more := await self.read()):
            line += more
        first, _, self._unread = line.partition(b"\n")
        return first.decode(errors="replace") if line else None
