"""A simulator process has no terminal. Code that wants one is told where to get it."""

import io
import os
import sys
from typing import NoReturn

from rollcast.shared.errors import UserError

ADVICE = (
    "env.id: the environment called breakpoint() or input(), but it runs in a child process that "
    "has no terminal. Both work under `rollcast train --in-process`, or train(in_process=True)."
)


class NoTerminal(UserError, EOFError):
    """Code that expects input to run out can still catch it."""


class _NoInput(io.TextIOWrapper):
    def readline(self, size: int = -1, /) -> NoReturn:  # type: ignore[override]
        _refuse()


def refuse_interaction() -> None:
    sys.stdin = _NoInput(io.FileIO(0, closefd=False))
    if not os.environ.get("PYTHONBREAKPOINT"):  # which may name a remote debugger, or none
        sys.breakpointhook = _refuse


def _refuse(*_: object, **__: object) -> NoReturn:
    raise NoTerminal(ADVICE)
