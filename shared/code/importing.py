"""Imports a user's module as a library, though it may have been written as a script."""

import contextlib
import os
import sys
from collections.abc import Iterator

from rollcast.shared.errors import UserError
from rollcast.shared.process import variables


class Unguarded(UserError):
    """A script has begun to train while rollcast was importing it."""


@contextlib.contextmanager
def as_a_library(source: str) -> Iterator[None]:
    """Around the import of a user's module, which may also be a script.

    It sees no arguments, and cannot start a run, whose roles would each import it again.
    """
    arguments, outer = sys.argv, os.environ.get(variables.IMPORTING)
    sys.argv, os.environ[variables.IMPORTING] = arguments[:1], source
    try:
        yield
    except UserError as error:
        raise error.__context__ if isinstance(error.__context__, Unguarded) else error from None
    finally:
        sys.argv = arguments
        if outer is None:
            os.environ.pop(variables.IMPORTING, None)
        else:
            os.environ[variables.IMPORTING] = outer


def require_main_guard() -> None:
    if source := os.environ.get(variables.IMPORTING):
        raise Unguarded(
            f"{source} starts a run when it is imported, and rollcast has to import it. Put the "
            'call of rollcast.train() under a main guard: if __name__ == "__main__":'
        )
