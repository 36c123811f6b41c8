"""Keeps the caller and the roles from meeting in what a process has only one of."""

import contextlib
import logging
import random
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from rollcast.launch.display import Display
from rollcast.shared.process import global_generators
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry import logs
from rollcast.shared.telemetry.events import EventRecorder


class _GeneratorStates(NamedTuple):
    python: tuple[Any, ...]
    numpy: dict[str, Any]
    cpu: torch.Tensor
    gpus: list[torch.Tensor]

    @classmethod
    def now(cls) -> Self:
        gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        return cls(
            random.getstate(), np.random.get_state(legacy=False), torch.get_rng_state(), gpus
        )

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)
        torch.set_rng_state(self.cpu)
        torch.cuda.set_rng_state_all(self.gpus)


class PrivateGenerators:
    """Inside `with`, the global generators are one role's own, as in a process of its own."""

    def __init__(self, seed: int) -> None:
        self._own = self._outer = _GeneratorStates.now()
        with self:
            global_generators.seed(seed)

    def __enter__(self) -> None:
        self._outer = _GeneratorStates.now()
        self._own.restore()

    def __exit__(self, *_: object) -> None:
        self._own = _GeneratorStates.now()
        self._outer.restore()


@contextlib.contextmanager
def logging_to(directory: RunDirectory, display: Display) -> Iterator[None]:
    """rollcast's log goes to the run directory, and its warnings to the display too."""
    root = logs.ROOT
    level, propagates, handlers = root.level, root.propagate, root.handlers
    file, events = logs.LogFile(directory.logs, "broker"), EventRecorder("broker")
    events.send_to(directory.events.append)
    root.propagate, root.handlers = False, [_Warnings(display), events]
    root.setLevel(logging.INFO)
    logs.attach(file)
    try:
        yield
    finally:
        root.propagate, root.handlers = propagates, handlers
        root.setLevel(level)
        with contextlib.suppress(OSError):  # a full disk has been reported already
            file.close()


class _Warnings(logging.Handler):
    def __init__(self, display: Display) -> None:
        super().__init__(logging.WARNING)
        self._display = display

    def emit(self, record: logging.LogRecord) -> None:
        self._display.note(record.getMessage())
