"""Finds what makes an environment: a Gymnasium id, a module's factory or a file's."""

import difflib
import importlib
import importlib.util
import inspect
import socket
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from rollcast.shared.errors import UserError

# Takes `env.kwargs` and the number of environments wanted. Returns one, or a vector of them.
Factory = Callable[[dict[str, Any], int], Any]

_FORMS = "a Gymnasium id, package.module:factory or path/to/file.py:factory"


def find(env_id: str) -> Factory:
    """Import whatever `env_id` names, without making an environment."""
    source, _, name = env_id.rpartition(":")
    if env_id.endswith(".py"):
        raise UserError(f"env.id: name the class or function too, as in {env_id}:make_env.")
    if not source:
        return partial(_make_registered, _registered(name))

    module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    if callable(factory := getattr(module, name, None)):
        return partial(_call, factory)
    if name in gymnasium.registry:  # the import was there to register it
        return partial(_make_registered, gymnasium.registry[name])
    offered = [key for key, value in vars(module).items() if callable(value)]
    advice = _suggest(name, offered) or "Name a class or function that makes the environment."
    raise UserError(f"env.id: {source} has nothing called {name!r}. {advice}")


def _registered(env_id: str) -> EnvSpec:
    try:
        namespace, name, version = parse_env_id(env_id)
        if version is None:
            version = find_highest_version(namespace, name)
        return gymnasium.registry[get_env_id(namespace, name, version)]
    except (KeyError, gymnasium.error.Error):
        advice = _suggest(env_id, list(gymnasium.registry)) or f"Give {_FORMS}."
        raise UserError(f"env.id: unknown environment {env_id!r}. {advice}") from None


def _suggest(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else ""


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise UserError(
            f"env.id: cannot import {name} on {socket.gethostname()} ({error!r}). "
            "Install it there, or start rollcast in the folder that holds it."
        ) from None


def _import_file(wanted: Path) -> ModuleType:
    # Another host keeps its copy elsewhere, so try ever shorter tails of the path from here.
    # A path is absolute if the file was there when the run began; any other may be a typing error.
    starts = range(len(wanted.parts) if wanted.is_absolute() else 1)
    tails = (Path(*wanted.parts[start:]) for start in starts)
    path = next((tail.absolute() for tail in tails if tail.is_file()), None)
    if path is None:
        here = Path.cwd() / (wanted.name if wanted.is_absolute() else wanted)
        raise UserError(
            f"env.id: there is no file {wanted} on {socket.gethostname()}. "
            f"Check the path, or put it at {here}."
        )
    name = path.stem if path.stem not in sys.modules else f"_rollcast_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # so that it can import its neighbours, as a script does
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UserError(f"env.id: importing {path} raised {error!r}. Mend that file.") from None
    return module


def _make_registered(spec: EnvSpec, kwargs: dict[str, Any], count: int) -> Any:
    if spec.vector_entry_point and (count > 1 or spec.entry_point is None):
        return gymnasium.make_vec(spec.id, count, "vector_entry_point", **kwargs)
    # The checker would trip over the old Gym API before it could be refused by name.
    return gymnasium.make(spec.id, **{"disable_env_checker": True, **kwargs})


def _call(factory: Callable[..., Any], kwargs: dict[str, Any], count: int) -> Any:
    if "num_envs" in inspect.signature(factory).parameters:
        kwargs = {"num_envs": count, **kwargs}
    return factory(**kwargs)
