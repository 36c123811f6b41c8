"""The device's side of adb's transport: numbered streams over one TCP connection."""

import asyncio
import contextlib
import itertools
import struct
from collections.abc import Awaitable, Callable

_HEADER = struct.Struct("<4sIIIII")  # command, two arguments, length, checksum, magic
_VERSION = 0x01000001  # from which checksums are not needed
_MAX_PAYLOAD = 1 << 20
_BANNER = b"device::ro.product.name=rollcast;ro.product.model=virtual;features=shell_v2,cmd"


class Socket:
    """One stream. adb allows one unacknowledged write at a time in each direction."""

    def __init__(self, send: Callable[[bytes, bytes], Awaitable[None]], payload: int) -> None:
        self._send = send
        self._payload = payload
        self._writing = asyncio.Lock()
        self.acknowledged = asyncio.Event()
        self.incoming: asyncio.Queue[bytes] = asyncio.Queue()
        self._unread = b""

    async def read(self, most: int = _MAX_PAYLOAD) -> bytes:
        while not self._unread:
            self._unread = await self.incoming.get()
            await self._send(b"OKAY", b"")
        data, self._unread = self._unread[:most], self._unread[most:]
        return data

    async def read_exactly(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < min(size, _MAX_PAYLOAD):
            data += await self.read(size - len(data))
        return bytes(data)

    async def write(self, data: bytes) -> None:
        async with self._writing:
            for start in range(0, len(data), self._payload):
                self.acknowledged.clear()
                await self._send(b"WRTE", data[start : start + self._payload])
                await self.acknowledged.wait()


Service = Callable[[Socket], Awaitable[None]]


class Transport:
    """`find` gives the service of a name, if there is one. `delay` comes before each packet."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        find: Callable[[str], Service | None],
        delay: Callable[[], Awaitable[None]],
    ) -> None:
        self._reader, self._writer = reader, writer
        self._find, self._delay = find, delay
        self._ids = itertools.count(1)
        self._open: dict[int, tuple[Socket, asyncio.Task[None]]] = {}
        self._payload = 4096

    async def serve(self) -> None:
        try:
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    command, theirs, ours, length, _, magic = _HEADER.unpack(
                        await self._reader.readexactly(_HEADER.size)
                    )
                    if magic != _magic(command) or length > _MAX_PAYLOAD:
                        return
                    await self._take(command, theirs, ours, await self._reader.readexactly(length))
        finally:
            for _, task in list(self._open.values()):
                task.cancel()
            self._writer.close()

    async def _take(self, command: bytes, theirs: int, ours: int, data: bytes) -> None:
        if command == b"CNXN":
            self._payload = max(1, min(ours, _MAX_PAYLOAD))
            await self._send(b"CNXN", _VERSION, _MAX_PAYLOAD, _BANNER)
        elif command == b"OPEN":
            service = self._find(data.rstrip(b"\0").decode(errors="replace"))
            if service is None:
                await self._send(b"CLSE", 0, theirs)
                return
            own = next(self._ids)
            socket = Socket(lambda kind, body: self._send(kind, own, theirs, body), self._payload)
            self._open[own] = socket, asyncio.create_task(self._run(service, socket, own, theirs))
        elif ours in self._open:
            socket, task = self._open[ours]
            if command == b"OKAY":
                socket.acknowledged.set()
            elif command == b"WRTE":
                socket.incoming.put_nowait(data)
            elif command == b"CLSE":
                del self._open[ours]
                # Not at once, so that it can still read what came just before.
                asyncio.get_running_loop().call_later(0.05, task.cancel)

    async def _run(self, service: Service, socket: Socket, own: int, theirs: int) -> None:
        try:
            await self._send(b"OKAY", own, theirs)
            await service(socket)
        finally:
            if self._open.pop(own, None):
                await self._send(b"CLSE", own, theirs)

    async def _send(self, command: bytes, first: int, second: int, data: bytes = b"") -> None:
        await self._delay()
        if not self._writer.is_closing():
            header = _HEADER.pack(command, first, second, len(data), 0, _magic(command))
            self._writer.writelines([header, data])


def _magic(command: bytes) -> int:
    return int.from_bytes(command, "little") ^ 0xFFFFFFFF
