"""Imports what a user names by `package.module:name` or `path/to/file.py:name`."""

import contextlib
import difflib
import importlib
import importlib.util
import logging
import socket
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from rollcast.shared.code import source_digests
from rollcast.shared.code.importing import as_a_library
from rollcast.shared.errors import UserError

log = logging.getLogger(__name__)

UNKNOWN = "unknown"  # the digest of a file that a run of an earlier release names
expected: dict[str, str] = {}  # the digest of each file that a run has named, by its path there


def expect(digests: Mapping[str, str]) -> None:
    """If one of these files is missing, a copy with the same code may be used instead."""
    expected.update(digests)


def find(path: str, key: str) -> Callable[..., Any]:
    """A class or a function. `key` is the setting or flag that named it, for messages."""
    source, _, name = path.rpartition(":")
    if not source:
        raise UserError(f"{key} takes package.module:name or path/to/file.py:name, not {path!r}.")
    return member(module(source, key), name, key)


def module(source: str, key: str) -> ModuleType:
    with as_a_library(source):
        if source.endswith(".py"):
            return _import_file(Path(source), key)
        return _import_module(source, key)


def member(found: ModuleType, name: str, key: str) -> Callable[..., Any]:
    wanted: Callable[..., Any] | None = getattr(found, name, None)
    if callable(wanted):
        return wanted
    offered = [each for each, value in vars(found).items() if callable(value)]
    advice = suggest(name, offered) or "Name a class or a function."
    raise UserError(f"{key}: {found.__file__} has nothing called {name!r}. {advice}")


@contextlib.contextmanager
def blamed(path: str, key: str) -> Iterator[None]:
    """Around calls of what `find` found, whose failure is the user's to mend."""
    try:
        yield
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"{key}: {path} raised {error!r} ({where.filename}:{where.lineno})."
        ) from None


def suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else ""


def _import_module(name: str, key: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise UserError(
            f"{key}: cannot import {name} on {socket.gethostname()} ({error!r}). "
            "Install it there, or start rollcast in the folder that holds it."
        ) from None


def _find_copy(wanted: Path, key: str) -> Path:
    """Another host keeps its copy elsewhere, so try ever shorter tails of the path from here."""
    missing = f"{key}: there is no file {wanted} on {socket.gethostname()}"
    # A run's copy of its game profile names the same files, but in a folder of its own.
    by_name = [own for path, own in expected.items() if Path(path).name == wanted.name]
    digests = [expected[str(wanted)]] if str(wanted) in expected else by_name
    tails = (Path(*wanted.parts[start:]).absolute() for start in range(1, len(wanted.parts)))
    copies = [tail for tail in tails if wanted.is_absolute() and tail.is_file()]
    if same := next((copy for copy in copies if source_digests.of_file(copy) in digests), None):
        return same
    # With no digest to go by, a project that has moved as a whole is the one safe case.
    if copies and digests == [UNKNOWN] and not wanted.is_relative_to(Path.cwd()):
        log.warning("%s. Taking %s, which a run this old cannot check.", missing, copies[0])
        return copies[0]
    if copies:
        why = "is other code" if set(digests) - {UNKNOWN} else "is not known to be the same code"
        raise UserError(
            f"{missing}, and {copies[0]} {why}. Put the file back, or give the path of the one "
            f"to use as {key}, with --set or in the run's config.json."
        )
    here = Path.cwd() / wanted.name if digests else wanted.absolute()
    raise UserError(f"{missing}. Check the path, or put it at {here}.")


def _import_file(wanted: Path, key: str) -> ModuleType:
    path = wanted.absolute() if wanted.is_file() else _find_copy(wanted, key)
    for loaded in list(sys.modules.values()):
        if getattr(loaded, "__dict__", {}).get("__file__") == str(path):
            return loaded
    name = path.stem if path.stem not in sys.modules else f"_rollcast_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # so that it can import its neighbours, as a script does
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        raise UserError(f"{key}: importing {path} raised {error!r}. Mend that file.") from None
    return module
