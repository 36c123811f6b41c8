"""A ZeroMQ socket on the event loop, calling back for each message."""

import asyncio
from collections.abc import Callable, Sequence

import zmq

from rollcast.shared.codec import Frame

_BURST = 64  # messages handled before timers and signals get their turn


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
            self._socket.send_multipart(frames, zmq.NOBLOCK)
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
            if self._socket.closed or not int(self._socket.get(zmq.EVENTS)) & zmq.POLLIN:
                return
            try:
                self._receive(self._socket.recv_multipart(zmq.NOBLOCK, copy=False))
            except BaseException:
                self._schedule()
                raise
        self._schedule()
