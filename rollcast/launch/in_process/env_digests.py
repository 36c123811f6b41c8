"""Tells one Python object from another, by its code and the values that it holds or refers to.

A notebook's classes have no source file, so this reads their bytecode.
"""

import argparse
import contextlib
import dataclasses
import inspect
import sys
import weakref
from collections import deque
from collections.abc import Iterator
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rollcast.shared.code import source_digests
from rollcast.shared.code.source_digests import digest

_PLAIN = bool | int | float | complex | str | bytes | None | Enum | PurePath | np.generic | range
_MUTABLE = (list, dict, set, deque)
_MAX_DEPTH = 8  # a list may hold itself

_Key = tuple[int, str]  # the id of a variable's owner, and its name

# For each variable that a run has changed, the digest of what it held before, if it existed.
_before_training: dict[_Key, str | None] = {}


class _Variable(NamedTuple):
    owner: object
    name: str
    value: object
    is_setting: bool  # or else it may well be state, such as a position or a log

    @property
    def key(self) -> _Key:
        return id(self.owner), self.name


class EnvDigests:
    """`settings` is a digest of its code and its arguments. `whole` covers its other values too."""

    def __init__(self, source: object) -> None:
        self._source = source
        self._found = _read(source)
        settings, whole = [], []
        for key, (variable, found) in self._found.items():
            if (value := _before_training.get(key, found)) is not None:
                whole.append((variable.name, value))
                settings += [(variable.name, value)] if variable.is_setting else []
        self.settings, self.whole = digest(repr(sorted(settings))), digest(repr(sorted(whole)))

    @contextlib.contextmanager
    def ignoring_changes(self) -> Iterator[None]:
        """Around a run. What that changes does not make the object another one."""
        try:
            yield
        finally:
            for key, (variable, after) in _read(self._source).items():
                before = self._found[key][1] if key in self._found else None
                if before != after and key not in _before_training:
                    _before_training[key] = before
                    with contextlib.suppress(TypeError):  # not every owner can be watched
                        weakref.finalize(variable.owner, _before_training.pop, key)


def is_library(module: str) -> bool:
    top = module.partition(".")[0]
    folders = Path(getattr(sys.modules.get(module), "__file__", None) or "").parts
    is_installed = "site-packages" in folders or "dist-packages" in folders
    return top != "__main__" and (is_installed or top in ("rollcast", *sys.stdlib_module_names))


def _read(source: object) -> dict[_Key, tuple[_Variable, str]]:
    """Each variable that can be reached by way of settings, with a digest of its value."""
    found = {}
    pending, seen = [_Variable(None, "", source, is_setting=True)], set()
    while pending:
        variable, objects = pending.pop(), list[object]()
        text = _text(variable.value, objects, _MAX_DEPTH)
        found[variable.key] = variable, digest(text if variable.is_setting else text + _of(objects))
        for each in objects if variable.is_setting else ():
            if id(each) not in seen:
                seen.add(id(each))
                pending += _variables_of(each)
    return found


def _of(objects: list[object]) -> str:
    """What they hold, all in one: training may replace such objects, so none is a variable."""
    texts, seen = [], set()
    for each in objects:  # which grows
        if id(each) not in seen and not isinstance(each, type | FunctionType):
            seen.add(id(each))
            texts += [_text(own.value, objects, _MAX_DEPTH) for own in _variables_of(each)]
    return repr(texts)


def _text(value: Any, objects: list[object], depth: int) -> str:
    """An object that is not plain data is only named, and is added to `objects`."""

    def joined(*values: object) -> list[str]:
        return [_text(each, objects, depth - 1) for each in values] if depth else []

    if isinstance(value, _PLAIN):
        return repr(value)
    match value:
        case np.ndarray() if not value.dtype.hasobject:
            return digest(value.tobytes())
        case np.ndarray():
            return repr(joined(value.tolist()))
        case list() | tuple() | deque():
            return repr(joined(*value))
        case set() | frozenset():
            return repr(sorted(joined(*value)))
        case dict():
            return repr(sorted(joined(*value.items())))
        case CodeType():
            return repr(joined(value.co_code, value.co_names, *value.co_consts))
        case property():
            return repr(joined(value.fget))
        case staticmethod() | classmethod():
            return repr(joined(value.__func__))
        case MethodType():
            return repr(joined(value.__func__, value.__self__))
        case ModuleType():
            file = vars(value).get("__file__")
            is_own = file and not is_library(value.__name__)
            return source_digests.of_file(Path(str(file))) if is_own else value.__name__
    if hasattr(type(value), "__array__"):  # a table or a tensor
        return repr(joined(value.tolist() if hasattr(value, "tolist") else np.asarray(value)))
    objects.append(value)
    return (value if isinstance(value, type | FunctionType) else type(value)).__name__


def _variables_of(thing: object) -> Iterator[_Variable]:
    if isinstance(thing, type | FunctionType) and is_library(thing.__module__ or ""):
        return
    match thing:
        case type():
            own = vars(thing).items()
            members = {name: each for name, each in own if name[:2] != "__" or callable(each)}
            yield from _held(thing, members | {"__bases__": thing.__bases__})
        case FunctionType():
            yield from _of_function(thing)
        case partial():
            yield from _held(thing, {"func": thing.func, "args": thing.args} | thing.keywords)
        case _:
            yield from _of_instance(thing)


def _held(owner: object, values: dict[str, Any]) -> Iterator[_Variable]:
    for name, value in values.items():
        yield _Variable(owner, name, value, is_setting=not isinstance(value, _MUTABLE))


def _of_function(function: FunctionType) -> Iterator[_Variable]:
    code = function.__code__
    own = {"__code__": code, "__defaults__": function.__defaults__}
    yield from _held(function, own | (function.__kwdefaults__ or {}))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has yet to be assigned
            yield from _held(cell, {name: cell.cell_contents})
    known = function.__globals__
    yield from _held(known, {name: known[name] for name in _names_in(code) if name in known})


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _of_instance(instance: object) -> Iterator[_Variable]:
    """Its settings are the attributes that are named as its constructor's parameters are."""
    kind, is_record = type(instance), dataclasses.is_dataclass(instance)
    is_telling = hasattr(kind, "step") or isinstance(instance, SimpleNamespace | argparse.Namespace)
    if is_library(kind.__module__) and not (is_telling or is_record):
        return
    parameters = {"spec", "env"}
    for base in kind.__mro__:
        if isinstance(constructor := vars(base).get("__init__"), FunctionType):
            parameters.update(inspect.signature(constructor).parameters)
    yield _Variable(instance, "__class__", kind, is_setting=True)
    fields = dataclasses.fields(instance) if dataclasses.is_dataclass(instance) else ()
    slots = {each.name: getattr(instance, each.name, None) for each in fields}
    for name, value in (slots | getattr(instance, "__dict__", {})).items():
        is_argument = name.lstrip("_") in parameters and not isinstance(value, _MUTABLE)
        yield _Variable(instance, name, value, is_argument or is_record or name == "envs")
