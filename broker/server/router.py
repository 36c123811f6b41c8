"""The broker's one socket: who may connect, and which key each message came with."""

import contextlib
import os
import resource
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import zmq
import zmq.asyncio
from zmq.auth.asyncio import AsyncioAuthenticator

from rollcast.shared.errors import UserError
from rollcast.shared.protocol import codec, wire
from rollcast.shared.transport import endpoints
from rollcast.shared.transport.channel import Channel
from rollcast.shared.transport.keys import BrokerKeys, Holder

_QUEUED_MESSAGES = 256  # to or from each peer


@dataclass(frozen=True)
class Peer:
    route: bytes  # made by ZeroMQ, and new for each connection
    key: Holder | None  # None if the run has no keys


def require_safe(endpoint: str, keys: BrokerKeys | None) -> None:
    if keys is None and not endpoints.is_local(endpoint):
        raise UserError(
            f"--bind {endpoint} is open to other hosts, so it needs keys. "
            "Make them with `rollcast keygen DIR`, and pass --keys DIR."
        )


class Router:
    def __init__(self, endpoint: str, keys: BrokerKeys | None) -> None:
        require_safe(endpoint, keys)
        self._keys = keys
        self._on_stranger: Callable[[], None] = lambda: None
        self._channel: Channel | None = None
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self._socket = context.socket(zmq.ROUTER)
        self._socket.router_mandatory = True  # so that a send reveals a peer that is gone
        self._socket.maxmsgsize = codec.MAX_FRAME_BYTES
        self._socket.hwm = _QUEUED_MESSAGES
        self._socket.tcp_keepalive = 1  # reaps connections that a partition has left half open
        self._socket.backlog = 1024
        self._socket.handshake_ivl = (
            5_000  # milliseconds for which a stranger may hold a descriptor
        )
        with contextlib.suppress(ValueError, OSError):
            _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._socket.ipv6 = "[" in endpoint
        if keys:
            # Without an authenticator CURVE admits any key, so it starts before the bind.
            self._authenticator = AsyncioAuthenticator(zmq.asyncio.Context.shadow(context))
            self._authenticator.start()
            self._authenticator.configure_curve_callback("*", self)
            self._socket.curve_secretkey = keys.secret
            self._socket.curve_server = True
        self.endpoint = self._bind(endpoint)

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator's question: is this key one of the run's?"""
        is_known = self._keys is not None and key in self._keys.peers
        if not is_known:
            self._on_stranger()
        return is_known

    def listen(
        self,
        on_message: Callable[[Peer, Sequence[codec.Frame]], None],
        after_burst: Callable[[], None],
        on_stranger: Callable[[], None],
    ) -> None:
        def receive(frames: list[zmq.Frame]) -> None:
            key = None
            if self._keys:
                # Checked again, so that nothing gets in even if the authenticator were to fail.
                with contextlib.suppress(zmq.ZMQError):
                    key = self._keys.peers.get(str(frames[-1].get("User-Id")).encode())
                if key is None:
                    on_stranger()
                    return
            on_message(Peer(frames[0].bytes, key), [frame.buffer for frame in frames[1:]])

        self._on_stranger = on_stranger
        self._channel = Channel(self._socket, receive, after_burst)

    def send(self, route: bytes, message: wire.Message, request_id: int = wire.UNASKED) -> bool:
        """False if the peer is gone or has stopped reading. It never waits."""
        assert self._channel, "nobody has been listened to yet"
        return self._channel.send([route, *wire.encode(message, request_id)])

    @property
    def is_closed(self) -> bool:
        return self._socket.closed

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._socket.close(linger=0)
        if path := _ipc_path(self.endpoint):
            path.unlink(missing_ok=True)

    def _bind(self, endpoint: str) -> str:
        path = _ipc_path(endpoint)
        if path and path.exists() and (not path.is_socket() or _is_listening(path)):
            # ZeroMQ would delete it without a word.
            raise UserError(f"--bind: {path} is in use. Choose another address.")
        mask = os.umask(0o177)  # an ipc socket is its owner's alone
        try:
            self._socket.bind(_resolved(endpoint))
        except (zmq.ZMQError, OSError) as error:
            raise UserError(
                f"--bind: cannot listen on {endpoint}: {error}. Choose another address."
            ) from None
        finally:
            os.umask(mask)
        return self._socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _resolved(endpoint: str) -> str:
    """ZeroMQ binds to addresses and interfaces, but not to host names."""
    address = endpoints.host_and_port(endpoint.removeprefix("tcp://"))
    if address is None or ":" in address[0] or address[0] in dict(socket.if_nameindex()).values():
        return endpoint
    return f"tcp://{socket.gethostbyname(address[0])}:{address[1]}"


def _ipc_path(endpoint: str) -> Path | None:
    return Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc://") else None


def _is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(str(path)) == 0
