"""Runs the roles' coroutines with no event loop: the caller may have one that is running."""

from collections.abc import Coroutine
from typing import Any, TypeVar, cast

T = TypeVar("T")


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of one that never waits, as none does whose pool is in this process."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast("T", stop.value)
    raise AssertionError(f"{coroutine} waits for an event loop")
