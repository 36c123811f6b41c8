"""How fast a broker logs and acknowledges steps, from light clients on the real wire.

Each client is a connection of its own, with one chunk under way at a time. Like real-time actors
they ask for no credit, and so they saturate the broker. They send heartbeats as often as actors do,
but with no metrics. Rows have HalfCheetah's spaces, and each client's are of one endless episode.
"""

import argparse
import resource
import time

import gymnasium
import numpy as np
import psutil
import zmq

from benchmarks.harness import machine, scratch_run
from benchmarks.turns import compare, in_turns
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data.rows import Chunk, row_dtype
from rollcast.shared.data.spec import DEFAULT_POLICY, Spec
from rollcast.shared.protocol import wire
from rollcast.shared.storage.run_directory import RunDirectory

POLICY = describe(
    gymnasium.spaces.Box(-np.inf, np.inf, (17,), np.float32),
    gymnasium.spaces.Box(-1, 1, (6,), np.float32),
)
UNTIMED_SECONDS = 1.0


class Client:
    def __init__(self, endpoint: str, number: int, size: int) -> None:
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger = 0
        self.socket.connect(endpoint)
        self.acknowledged = 0
        self._beat_due = 0.0
        self._rows = np.zeros(size, row_dtype(POLICY))
        self._rows["stream"], self._rows["step"] = number, np.arange(size)
        spec = Spec(policies={DEFAULT_POLICY: POLICY})
        hello = wire.Hello(role="actor", session=f"s{number}", host="here", pid=1, spec=spec)
        self.socket.send_multipart(wire.encode(hello, 1))

    def push_next(self) -> None:
        """Once the last request has been answered."""
        while isinstance(answer := wire.decode(self.socket.recv_multipart())[1], wire.Pulse):
            pass
        if isinstance(answer, wire.Refused):
            raise RuntimeError(answer.detail)
        if isinstance(answer, wire.Done):
            self.acknowledged += 1
            self._rows["step"] += len(self._rows)
        if (now := time.monotonic()) >= self._beat_due:
            self._beat_due = now + wire.BEAT_SECONDS
            self.socket.send_multipart(wire.encode(wire.Heartbeat(), wire.UNASKED))
        chunk = Chunk(
            sequence=self.acknowledged + 1,
            steps=len(self._rows) - (self.acknowledged == 0),
            rows={DEFAULT_POLICY: self._rows.view(np.uint8)},
        )
        self.socket.send_multipart(wire.encode(wire.Push(chunk=chunk), 1))


def saturate(count: int, size: int, seconds: float) -> float:
    """Transitions a second."""
    with scratch_run() as run:
        flags = "--env=HalfCheetah-v5", "--steps=1e12", "--set=env.realtime=true"
        broker = psutil.Process(run.start("broker", f"--run-dir={run.directory}", *flags).pid)
        run.when(lambda status: status.members != [])
        endpoint = RunDirectory(run.directory).live_broker().endpoint
        # The first to join makes the broker choose its sizes, and is told to join again.
        with Client(endpoint, count, size).socket as first:
            first.recv_multipart()
        clients = [Client(endpoint, number, size) for number in range(count)]

        def chunks_after(seconds: float) -> int:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                for client in clients:  # polling a thousand sockets would be the bottleneck
                    client.push_next()
            return sum(client.acknowledged for client in clients)

        before, started = chunks_after(UNTIMED_SECONDS), time.monotonic()
        broker.cpu_percent()
        chunks, elapsed = chunks_after(seconds) - before, time.monotonic() - started
        busy = broker.cpu_percent()
        for client in clients:
            client.socket.close()
        assert run.status().env_steps >= size * (before + chunks) - count
    print(f"  the broker used {busy:.0f}% of a core")
    return size * chunks / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4)
    options = parser.parse_args()
    print(machine())
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    zmq.Context.instance().max_sockets = 4_096
    contestants = {
        f"{count} actors, chunks of {size}": lambda _, c=count, s=size: saturate(
            c, s, options.seconds
        )
        for count, size in ((8, 256), (8, 32), (1_000, 32))
    }
    results = in_turns(contestants, options.rounds, "transitions/s")
    compare(results, "1000 actors, chunks of 32", "8 actors, chunks of 32")


if __name__ == "__main__":
    main()
