"""A ZeroMQ socket on the event loop, calling back for each message."""

import asyncio
from collections.abc import Callable, Sequence

import zmq

from rollcast.shared.protocol.codec import Frame

_BURST = 64  # messages handled before timers and signals get their turn
_UNCOPIED_BYTES = 1 << 20
# As plain numbers, since combining pyzmq's enums costs more than sending a small frame.
_LAST, _MORE, _READABLE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE), int(zmq.POLLIN)


class Channel:
    """Unlike an awaited `recv`, a callback cannot lose a message by being cancelled."""

    def __init__(
        self,
        socket: zmq.Socket[bytes],
        receive: Callable[[list[zmq.Frame]], None],
        after_burst: Callable[[], None] = lambda: None,
    ) -> None:
        """`after_burst` follows each run of messages, before anything else gets a turn."""
        self._socket = socket
        self._receive, self._after_burst = receive, after_burst
        self._loop = asyncio.get_running_loop()
        self._descriptor = socket.fileno()
        self._scheduled = False
        self._loop.add_reader(self._descriptor, self._schedule)
        self._schedule()

    def send(self, frames: Sequence[Frame]) -> bool:
        """Send without waiting. False if the peer is gone, or has stopped reading.

        A large frame is not copied, so its array must never change afterwards.
        """
        try:
            for frame in frames[:-1]:
                self._socket.send(frame, _MORE, len(frame) < _UNCOPIED_BYTES)
            self._socket.send(frames[-1], _LAST, len(frames[-1]) < _UNCOPIED_BYTES)
        except zmq.ZMQError:
            return False
        finally:
            # The descriptor is edge-triggered, and a send can swallow the edge.
            self._schedule()
        return True

    def close(self) -> None:
        if not self._socket.closed:
            self._loop.remove_reader(self._descriptor)
            self._socket.close(linger=0)

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._drain)

    def _drain(self) -> None:
        self._scheduled = False
        received = 0
        try:
            while received < _BURST and self._has_message():
                received += 1
                self._receive(self._next_message())
        finally:
            if received:
                self._schedule()
                self._after_burst()

    def _has_message(self) -> bool:
        return not self._socket.closed and bool(int(self._socket.get(zmq.EVENTS)) & _READABLE)

    def _next_message(self) -> list[zmq.Frame]:
        frames = [self._socket.recv(_LAST, copy=False)]
        while frames[-1].more:
            frames.append(self._socket.recv(_LAST, copy=False))
        return frames
