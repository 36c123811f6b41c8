"""A process that imports once and then forks commands, so that each starts in milliseconds.

Its arguments are the function that runs a command, and modules to import beforehand. It reads
requests and writes events, one JSON line each. When its input ends, however the launcher has
gone, it ends its children.

On macOS, a fork is unsafe once the system's frameworks are loaded, as torch loads them. There it
imports nothing beforehand, and each child is a new interpreter.
"""

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import selectors
import signal
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from rollcast.shared.process.lifecycle import die_with_parent, exit_now
from rollcast.shared.process.signals import STOP_SIGNALS

GRACE_SECONDS = 5.0  # between SIGTERM and SIGKILL
_MAX_LINE_BYTES = 60_000  # which holds any event


@dataclass
class Child:
    name: str
    output: int
    unfinished_line: bytes = b""


class Server:
    def __init__(self, command: Callable[[list[str]], None]) -> None:
        self._command = command
        self._children: dict[int, Child] = {}
        self._selector = selectors.PollSelector()

    def serve(self) -> None:
        self._selector.register(0, selectors.EVENT_READ)
        requests = b""
        while True:
            if self._poll():
                if not (data := os.read(0, 1 << 16)):
                    break
                *lines, requests = (requests + data).split(b"\n")
                for line in lines:
                    self._start(**json.loads(line))

        self._selector.unregister(0)
        for number in (signal.SIGTERM, signal.SIGKILL):
            for pid in self._children:
                os.kill(pid, number)
                os.kill(pid, signal.SIGCONT)
            give_up = time.monotonic() + GRACE_SECONDS
            while self._children and time.monotonic() < give_up:
                self._poll()

    def _poll(self) -> bool:
        """Pass on children's output and exits. Says whether a request is waiting."""
        ready = [key for key, _ in self._selector.select(timeout=0.1)]
        for key in ready:
            if key.data:
                self._relay(key.data)
        while self._children and (exited := os.waitpid(-1, os.WNOHANG))[0]:
            child = self._children.pop(exited[0])
            self._relay(child)
            with contextlib.suppress(KeyError):
                self._selector.unregister(child.output)
            os.close(child.output)
            _emit(name=child.name, code=os.waitstatus_to_exitcode(exited[1]))
        return any(key.fd == 0 for key in ready)

    def _relay(self, child: Child) -> None:
        try:
            data = os.read(child.output, 1 << 16)
        except BlockingIOError:
            return
        if not data:
            with contextlib.suppress(KeyError):
                self._selector.unregister(child.output)
        *lines, rest = (child.unfinished_line + data).split(b"\n")
        child.unfinished_line = rest[:_MAX_LINE_BYTES]
        for line in lines:
            _emit(name=child.name, line=line[:_MAX_LINE_BYTES].decode(errors="replace"))

    def _start(self, name: str, arguments: list[str]) -> None:
        reader, writer = os.pipe()
        pid = os.fork()
        if pid == 0:
            os.close(reader)
            self._become(arguments, writer)
        os.close(writer)
        os.set_blocking(reader, False)
        self._children[pid] = Child(name, reader)
        self._selector.register(reader, selectors.EVENT_READ, self._children[pid])
        _emit(name=name, pid=pid)

    def _become(self, arguments: list[str], output: int) -> NoReturn:
        code = 1
        try:
            die_with_parent(signal.SIGKILL)
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            for sibling in self._children.values():
                os.close(sibling.output)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            self._command(arguments)
        except SystemExit as leaving:
            code = leaving.code if isinstance(leaving.code, int) else 0
        except BaseException:
            traceback.print_exc()
        exit_now(code)


def _preloaded(function: str, *modules: str) -> Callable[[list[str]], None]:
    gc.disable()  # imports leave little garbage
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # or each child's collections would copy all these pages
    gc.enable()
    command = pkgutil.resolve_name(function)

    def run(arguments: list[str]) -> None:
        _retitle(" ".join(["rollcast", *arguments]))
        command(arguments)

    return run


def _start_afresh(arguments: list[str]) -> None:
    os.execv(sys.executable, [sys.executable, "-P", "-m", "rollcast", *arguments])


def _retitle(title: str) -> None:
    """So that `ps` shows each role under the command that would have started it by hand."""
    os.environ["SPT_NOENV"] = "1"  # or the title would overwrite /proc/PID/environ
    from setproctitle import setproctitle

    setproctitle(title)


def _emit(**event: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, json.dumps(event).encode() + b"\n")


if __name__ == "__main__":
    for stop_signal in STOP_SIGNALS:  # a signal to the whole unit is for the launcher to act on
        signal.signal(stop_signal, lambda *_: None)
    Server(_start_afresh if sys.platform == "darwin" else _preloaded(*sys.argv[1:])).serve()
    exit_now(0)
