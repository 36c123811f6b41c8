"""A bare peer on the real wire, which says only what a test tells it to."""

import itertools
import secrets

import zmq

from rollcast.shared.protocol import wire
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import PATIENCE
from tests.samples import SPEC


class Client:
    def __init__(self, run_dir, keys=None):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger = 0
        self.socket.rcvtimeo = PATIENCE * 1000
        if keys:
            self.socket.curve_serverkey = keys.broker
            self.socket.curve_publickey, self.socket.curve_secretkey = keys.public, keys.secret
        self.socket.connect(RunDirectory(run_dir).live_broker().endpoint)
        self._ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def ask(self, message):
        request_id = next(self._ids)
        return self.exchange(wire.encode(message, request_id), request_id)

    def exchange(self, frames, request_id=None):
        self.socket.send_multipart(frames)
        while True:
            found, reply = wire.decode(self.socket.recv_multipart())
            if not isinstance(reply, wire.Pulse) and request_id in (None, found):
                return reply

    def join(self, role="actor", **fields):
        defaults = {"session": secrets.token_hex(4), "host": "here", "pid": 1}
        spec = {"spec": SPEC} if role == "actor" else {}
        return self.ask(wire.Hello(role=role, **defaults | spec | fields))

    def status(self):
        return self.ask(wire.AskStatus()).status
