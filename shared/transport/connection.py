"""One connection to the broker: requests, their answers, and why it ended."""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import zmq
from zmq.utils.monitor import parse_monitor_message

from rollcast.shared.errors import Malformed, RollcastError, UserError
from rollcast.shared.protocol import wire
from rollcast.shared.transport import endpoints
from rollcast.shared.transport.channel import Channel
from rollcast.shared.transport.keys import ClientKeys

Answer = TypeVar("Answer", bound=wire.Message)

_HANG_UPS = 20  # in a row during the handshake, before that is taken for a wrong key or address


@dataclass(frozen=True)
class Address:
    """Where the broker is, and the keys that open it."""

    endpoint: str
    keys: ClientKeys | None = None

    def __post_init__(self) -> None:
        if self.keys is None and not endpoints.is_local(self.endpoint):
            raise UserError(
                f"{self.endpoint} is not a loopback address, so it needs keys. "
                "Pass --keys with a copy of the broker's, from `rollcast keygen`."
            )


class Disconnected(Exception):
    """The connection has ended. Another may do better."""


class HungUp(Disconnected):
    """Something is listening, and keeps closing the connection before it is made."""


class Refusal(UserError):
    def __init__(self, refused: wire.Refused) -> None:
        super().__init__(f"The broker refused: {refused.detail}")
        self.why = refused.why


class Connection:
    def __init__(
        self, address: Address, on_pulse: Callable[[wire.Pulse], None] | None = None
    ) -> None:
        self._address = address
        self._on_pulse = on_pulse
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[wire.Message]] = {}
        self._ended: Exception | None = None
        self._closed = asyncio.Event()
        self._established = False
        self._hang_ups = 0
        self.last_heard = time.monotonic()

        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        socket.ipv6 = "[" in address.endpoint
        if keys := address.keys:
            socket.curve_serverkey = keys.broker
            socket.curve_publickey, socket.curve_secretkey = keys.public, keys.secret
        self._socket = socket
        # The monitor's default address is made from a descriptor, which the next socket may reuse.
        monitor = socket.get_monitor_socket(addr=f"inproc://monitor-{id(self)}-{self.last_heard}")
        self._events = Channel(monitor, self._notice)
        self._messages = Channel(socket, self._receive)
        try:
            socket.connect(address.endpoint)
        except zmq.ZMQError as error:
            self.close(UserError(f"Cannot connect to {address.endpoint}: {error.strerror}."))

    async def ask(self, request: wire.Message, answer: type[Answer]) -> Answer:
        """Raises Disconnected if the connection ends first, and Refusal if the broker says no."""
        request_id = next(self._ids)
        future = self._pending[request_id] = asyncio.get_running_loop().create_future()
        try:
            self.tell(request, request_id)
            if self._ended and not future.done():
                raise self._ended
            reply = await future
        finally:
            del self._pending[request_id]
        if isinstance(reply, wire.Refused):
            raise Refusal(reply)
        if not isinstance(reply, answer):
            raise Malformed(f"The broker answered {reply.tag}, not {answer.tag}.")
        return reply

    async def ended(self) -> None:
        """Raises what a request would, once the connection has ended."""
        await self._closed.wait()
        assert self._ended
        raise self._ended

    def tell(self, message: wire.Message, request_id: int = wire.UNASKED) -> None:
        if self.is_open and not self._messages.send(wire.encode(message, request_id)):
            self.close(Disconnected("it has stopped reading"))

    @property
    def is_open(self) -> bool:
        return self._ended is None

    def close(self, why: Exception | None = None) -> None:
        if self._ended is None:
            self._ended = why or Disconnected("the connection was closed")
            self._closed.set()
            self._socket.disable_monitor()
            self._events.close()
            self._messages.close()
            for future in self._pending.values():
                if not future.done():
                    future.set_exception(self._ended)

    def _receive(self, frames: list[zmq.Frame]) -> None:
        self.last_heard = time.monotonic()
        try:
            request_id, message = wire.decode([frame.buffer for frame in frames])
        except RollcastError as error:
            self.close(UserError(f"Cannot understand {self._address.endpoint}: {error}"))
            return
        if isinstance(message, wire.Refused) and message.why == "stranger":
            self.close(Disconnected("it no longer knows this process"))
        elif isinstance(message, wire.Refused) and request_id == wire.UNASKED:
            # The broker could not tell which request this was, so that one would wait for ever.
            self.close(Refusal(message))
        elif isinstance(message, wire.Pulse) and self._on_pulse:
            self._on_pulse(message)
        elif (future := self._pending.get(request_id)) and not future.done():
            future.set_result(message)

    def _notice(self, frames: list[zmq.Frame]) -> None:
        """ZeroMQ retries a failed handshake in silence. Its monitor is the only witness."""
        event = parse_monitor_message([frame.bytes for frame in frames])["event"]
        endpoint = self._address.endpoint
        advice = (
            "Check the address, and that --keys holds copies of that broker's own keys."
            if self._address.keys
            else "Check the address. If that broker has keys, pass --keys."
        )
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._established = True
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self.close(UserError(f"The broker at {endpoint} does not know this key. {advice}"))
        elif event == zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL:
            self.close(UserError(f"The handshake with {endpoint} failed. {advice}"))
        elif event == zmq.EVENT_DISCONNECTED and self._established:
            # Its last words may still be queued behind this event.
            hang_up = Disconnected("it closed the connection")
            asyncio.get_running_loop().call_later(0.05, self.close, hang_up)
        elif event == zmq.EVENT_DISCONNECTED:
            self._hang_ups += 1
            if self._hang_ups >= _HANG_UPS:
                self.close(HungUp(f"{endpoint} hangs up during the handshake. {advice}"))


async def ask_once(
    address: Address, request: wire.Message, answer: type[Answer], seconds: float
) -> Answer:
    """One question from somebody who is not a member. Raises Disconnected if none answers."""
    connection = Connection(address)
    try:
        async with asyncio.timeout(seconds):
            return await connection.ask(request, answer)
    except HungUp as error:
        raise UserError(str(error)) from None
    except TimeoutError:
        raise Disconnected(f"no answer in {seconds:g} s") from None
    finally:
        connection.close()
