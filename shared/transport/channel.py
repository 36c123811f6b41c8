"""A ZeroMQ socket on the event loop, calling back for each message."""

import asyncio
from collections.abc import Callable, Sequence

import zmq

from rollcast.shared.protocol.codec import Frame

_BURST = 64  # messages handled before timers and signals get their turn
# As plain numbers, since combining pyzmq's enums costs more than sending a small frame.
_LAST, _MORE, _READABLE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE), int(zmq.POLLIN)


class Channel:
    """Unlike an awaited `recv`, a callback cannot lose a message by being cancelled."""

    def __init__(
        self, socket: zmq.Socket[bytes], receive: Callable[[list[zmq.Frame]], None]
    ) -> None:
        self._socket = socket
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._descriptor = socket.fileno()
        self._scheduled = False
        self._loop.add_reader(self._descriptor, self._schedule)
        self._schedule()

    def send(self, frames: Sequence[Frame]) -> bool:
        """Send without waiting. False if the peer is gone, or has stopped reading."""
        try:
            for frame in frames[:-1]:
                self._socket.send(frame, _MORE)
            self._socket.send(frames[-1], _LAST)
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
        for _ in range(_BURST):
            if self._socket.closed or not int(self._socket.get(zmq.EVENTS)) & _READABLE:
                return
            try:
                self._receive(self._next_message())
            except BaseException:
                self._schedule()
                raise
        self._schedule()

    def _next_message(self) -> list[zmq.Frame]:
        frames = [self._socket.recv(_LAST, copy=False)]
        while frames[-1].more:
            frames.append(self._socket.recv(_LAST, copy=False))
        return frames
