"""A socket to a device, with a deadline on every read and write."""

import contextlib
import socket
import time

from rollcast.shared.errors import RollcastError

TIMEOUT_SECONDS = 5.0  # seconds


class DeviceError(RollcastError):
    """A device, or the game on it, has stopped doing what it should."""


class Stream:
    def __init__(self, connected: socket.socket) -> None:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connected

    def read(self, size: int, seconds: float | None = TIMEOUT_SECONDS) -> bytearray:
        """Without `seconds`, it waits until another thread closes the stream."""
        data = bytearray(size)
        rest, started = memoryview(data), time.monotonic()
        try:
            while rest:
                left = seconds and max(1e-3, started + seconds - time.monotonic())
                self._socket.settimeout(left)
                if not (count := self._socket.recv_into(rest)):
                    raise DeviceError("it closed the connection")
                rest = rest[count:]
        except TimeoutError:
            raise DeviceError("it has stopped answering") from None
        except OSError as error:
            raise DeviceError(f"the connection failed ({error.strerror})") from None
        return data

    def write(self, data: bytes, seconds: float = TIMEOUT_SECONDS) -> None:
        try:
            self._socket.settimeout(seconds)
            self._socket.sendall(data)
        except OSError as error:
            raise DeviceError(f"the connection failed ({error.strerror or error})") from None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # which wakes a thread that is reading
        self._socket.close()
