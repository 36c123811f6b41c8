"""What has to happen around an import: of a user's module, or of a library that is slow to load."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType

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


def when_imported(name: str, then: Callable[[ModuleType], None]) -> None:
    """Call `then` with that module: now if it is loaded, or else at the moment when it is."""
    if library := sys.modules.get(name):
        then(library)
    else:
        sys.meta_path.insert(0, _OnImport(name, then))


class _OnImport:
    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name, self._then = name, then
        self._is_finding = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_tell(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:  # an archive has one loader for all its modules
                    self._then(module)

            spec.loader.exec_module = load_and_tell  # type: ignore[method-assign]
        return spec
