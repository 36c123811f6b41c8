"""The small process between a simulator and its owner, which makes sure that it ends.

It runs none of the user's code, so it survives when either of the two is killed or hangs. It gives
the environments time to close, and then kills whatever they have started. It is run by its
path and imports nothing of rollcast, which would bring in Gymnasium and NumPy.
"""

import contextlib
import ctypes
import math
import os
import select
import signal
import socket
import subprocess
import sys
import time
from enum import Enum

import psutil

MARK = "ROLLCAST_WATCHDOG"  # a variable that tells which simulator a program belongs to

# For the environments' close(), from when the owner asks for it.
CLOSING_SECONDS = 60.0
HURRIED_SECONDS = 7.0  # so that nothing is left 10 seconds after a launcher has been killed

# The owner sends this. If it hangs up instead or afterwards, it is dead or in a hurry.
CLOSE = b"c"
INTERRUPT = signal.SIGHUP  # to a simulator that is still in a step

_STEP_SECONDS = {False: 1.0, True: 0.25}  # before that, by whether there is a hurry
_STUCK_SECONDS = 3.0  # in a hurry, for a simulator that does not heed it
_EXIT_SECONDS = 1.0  # for Python to exit, which a stray thread would prevent
_SWEEP_SECONDS = 2.0
_PR_SET_CHILD_SUBREAPER = 36


class Notice(Enum):
    """What a simulator tells its watchdog."""

    KEEP = b"k"  # comes with a lock, to hold until all its processes are gone
    CLOSING = b"c"
    CLOSED = b"d"


class Watchdog:
    def __init__(self, owner: socket.socket, requests: int) -> None:
        self._owner = owner
        self._notices, theirs = socket.socketpair()
        descriptors = requests, theirs.fileno()
        command = [sys.executable, "-P", "-m", "rollcast.emulators.simulator.worker"]
        with theirs:
            self._simulator = subprocess.Popen(
                [*command, *map(str, descriptors)], pass_fds=descriptors
            )
        os.close(requests)
        self._listened_to = [owner, self._notices]
        self._asked_at = self._closed_at = math.inf
        self._is_hurried = self._is_closing = self._was_interrupted = False

    def watch(self, signals: socket.socket) -> int:
        """Until the simulator and all its descendants are gone. Returns its exit code."""
        while self._simulator.returncode is None and time.monotonic() < self._deadline:
            timeout = None if math.isinf(self._asked_at) else 0.05
            ready, _, _ = select.select([signals, *self._listened_to], [], [], timeout)
            if signals in ready:
                signals.recv(4096)
            if self._owner in ready:
                self._hear_owner()
            if self._notices in ready:
                self._hear_simulator()
            self._interrupt_if_due()
            self._reap()
        if self._simulator.returncode is None and math.isinf(self._closed_at):
            with contextlib.suppress(OSError):  # whoever read this may be gone
                print("The environment did not close in time, and is killed.", file=sys.stderr)
        self._sweep()
        return self._simulator.wait()

    @property
    def _deadline(self) -> float:
        hurried = HURRIED_SECONDS if self._is_closing else _STUCK_SECONDS
        limit = hurried if self._is_hurried else CLOSING_SECONDS
        return min(self._asked_at + limit, self._closed_at + _EXIT_SECONDS)

    def _hear_owner(self) -> None:
        self._asked_at = min(self._asked_at, time.monotonic())
        if self._owner.recv(1) != CLOSE:
            self._is_hurried = True
            self._listened_to.remove(self._owner)

    def _hear_simulator(self) -> None:
        # A lock's descriptor simply stays open until this process exits.
        notice, *_ = socket.recv_fds(self._notices, 1, 1)
        if not notice:
            self._listened_to.remove(self._notices)
        elif Notice(notice) is Notice.CLOSING:
            self._is_closing, self._asked_at = True, min(self._asked_at, time.monotonic())
        elif Notice(notice) is Notice.CLOSED:
            self._closed_at = time.monotonic()

    def _interrupt_if_due(self) -> None:
        is_due = time.monotonic() >= self._asked_at + _STEP_SECONDS[self._is_hurried]
        if is_due and not (self._is_closing or self._was_interrupted):
            self._was_interrupted = True
            self._simulator.send_signal(INTERRUPT)
            self._simulator.send_signal(signal.SIGCONT)

    def _reap(self) -> bool:
        """Says whether any child is left. Orphans become children of this process."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._simulator.pid:
                    self._simulator.returncode = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def _sweep(self) -> None:
        give_up = time.monotonic() + _SWEEP_SECONDS  # another user's program cannot be killed
        while self._reap() and time.monotonic() < give_up:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.005)
        if sys.platform != "linux":
            kill_marked(os.environ[MARK])


def kill_marked(mark: str) -> None:
    """Kill a simulator's orphans by a variable that they inherit, if no watchdog adopted them."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(MARK) == mark:
                process.kill()


def main(owner: int, requests: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    signals, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno())
    # A service manager may signal a whole unit. The owner decides when this process is done.
    to_stop = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    for number in (signal.SIGCHLD, *to_stop):
        signal.signal(number, lambda *_: None)
    with socket.socket(fileno=owner) as lifeline:
        code = Watchdog(lifeline, requests).watch(signals)
        with contextlib.suppress(ConnectionError):
            lifeline.sendall(str(code).encode())
    os._exit(0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
