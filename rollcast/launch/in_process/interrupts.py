"""Holds back Ctrl-C and its like until the run can stop without tearing anything."""

import contextlib
import math
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Self

from rollcast.shared.process.signals import STOP_SIGNALS


class Interrupts:
    """The caller's own handlers say what a signal means. Inside `with`, this decides when."""

    def __init__(self) -> None:
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self._fatal: list[int] = []  # those that have no handler, and so end the process
        self._killed_by: int | None = None
        self._pending: list[int] = []
        self._needed = math.inf  # signals, for one to be delivered at once

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        for number in STOP_SIGNALS if is_main else ():
            if (handler := signal.getsignal(number)) == signal.SIG_DFL:
                self._fatal.append(number)
                handler = self._leave
            if callable(handler):
                self._handlers[number] = handler
                signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if number in self._fatal else handler)
        for number in self._fatal:
            if number in (self._killed_by, *self._pending):
                signal.raise_signal(number)
        self._needed = 0  # pdb may yet put back the handler that it found
        self.deliver()

    @contextlib.contextmanager
    def allowed(self, *, if_repeated: bool = False) -> Iterator[None]:
        """Around work that may be abandoned at any line."""
        outer, self._needed = self._needed, 2 if if_repeated else 1
        try:
            self._deliver_if_allowed(None)
            yield
        finally:
            self._needed = outer

    def deliver(self, frame: FrameType | None = None) -> None:
        """Call the handler of each signal that has been held back. It usually raises."""
        numbers, self._pending = self._pending, []
        for number in numbers:
            self._handlers[number](number, frame)

    def _leave(self, number: int, frame: FrameType | None) -> None:
        """So that the run is checkpointed before the signal has its way."""
        self._killed_by = number
        raise SystemExit(128 + number)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self._pending.append(number)
        self._deliver_if_allowed(frame)

    def _deliver_if_allowed(self, frame: FrameType | None) -> None:
        if len(self._pending) >= self._needed:
            self.deliver(frame)
