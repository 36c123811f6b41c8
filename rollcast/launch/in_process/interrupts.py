"""Holds back Ctrl-C and its like until the run can stop without tearing anything."""

import contextlib
import math
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """The caller's own handlers say what a signal means. Inside `with`, this decides when."""

    def __init__(self) -> None:
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self._pending: list[int] = []
        self._needed = math.inf  # signals, for one to be delivered at once

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        for number in _SIGNALS if is_main else ():
            if callable(handler := signal.getsignal(number)):
                self._handlers[number] = handler
                signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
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

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self._pending.append(number)
        self._deliver_if_allowed(frame)

    def _deliver_if_allowed(self, frame: FrameType | None) -> None:
        if len(self._pending) >= self._needed:
            self.deliver(frame)
