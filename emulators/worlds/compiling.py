"""Compiles a world's inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """The machine code is kept on disk, unless there is nowhere to write, as under systemd."""
    try:
        return cast(F, numba.njit(function, cache=True, error_model="numpy"))
    except RuntimeError:
        return cast(F, numba.njit(function, error_model="numpy"))
