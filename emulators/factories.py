"""Finds what makes an environment: a registered id, a module's factory or a file's."""

import contextlib
import importlib
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from rollcast.emulators import suites, unknown_ids
from rollcast.emulators.worlds.registry import WORLDS
from rollcast.shared.code import importing, user_code
from rollcast.shared.errors import UserError, extra

WORKER_ID = "worker_id"

# Begins the `env.id` of an environment that only the process which trained on it had.
OBJECT_PREFIX = "python-"


@dataclass(frozen=True)
class Factory:
    """Takes `env.kwargs` and the number of environments wanted. Returns one, or a vector."""

    make: Callable[[dict[str, Any], int], Any]
    takes_worker_id: bool
    takes_count: bool

    def __call__(self, kwargs: dict[str, Any], count: int) -> Any:
        return self.make(kwargs, count)


def find(env_id: str, *, renders: bool = False, prefers_vector: bool = False) -> Factory:
    """Import whatever `env_id` names, without making an environment."""
    render_kwargs = {"render_mode": "rgb_array"} if renders else {}
    source, _, name = env_id.rpartition(":")
    if env_id.endswith(".py"):
        raise UserError(f"env.id: name the class or function too, as in {env_id}:make_env.")
    if re.fullmatch(f"{OBJECT_PREFIX}[0-9a-f]+", source):
        raise UserError(
            f"env.id: {name} was given to rollcast.train() by a Python program, and cannot be "
            "imported from here. Say where to find it, as with --env file.py:Class, or pass it to "
            "train() again."
        )
    with importing.as_a_library(source or name):
        if not source and name.startswith(suites.OPEN_SPIEL):
            return _of_callable(suites.open_spiel(name), {})
        if not source and (suite := suites.of(name)):
            return _of_suite(suite, name, render_kwargs)
        if not source:
            return _registered(name, render_kwargs, prefers_vector)
        module = user_code.module(source, "env.id")
        is_id = name in gymnasium.registry or "/" in name
        if is_id and not callable(getattr(module, name, None)):
            return _registered(name, render_kwargs, prefers_vector)  # the import registered it
    return _of_callable(user_code.member(module, name, "env.id"), render_kwargs)


def of_object(source: Any, *, prefers_vector: bool = False) -> Factory:
    """`source` is an environment, a class or function that makes one, or a registered id's spec."""
    if isinstance(source, EnvSpec):
        return _of_spec(source, {}, prefers_vector)
    if is_env(source):
        return Factory(lambda kwargs, count: source, takes_worker_id=False, takes_count=False)
    return _of_callable(source, {})


def is_env(value: object) -> bool:
    """An instance, and not its class."""
    return hasattr(value, "reset") and hasattr(value, "step") and not isinstance(value, type)


def _registered(env_id: str, render_kwargs: dict[str, str], prefers_vector: bool) -> Factory:
    if entry_point := WORLDS.get(env_id):
        with extra("worlds", env_id):
            module, _, name = entry_point.partition(":")
            return _of_callable(getattr(importlib.import_module(module), name), render_kwargs)
    if spec := spec_of(env_id):
        return _of_spec(spec, render_kwargs, prefers_vector)
    known = [*gymnasium.registry, *WORLDS]
    with contextlib.suppress(ImportError):
        import pettingzoo

        known += [*pettingzoo.parallel_registry, *pettingzoo.aec_registry]
        for kind, registry in [
            ("parallel", pettingzoo.parallel_registry),
            ("aec", pettingzoo.aec_registry),
        ]:
            if (normal := re.sub(r"_(v\d+)$", r"-\1", env_id)) in registry:
                return _of_callable(partial(pettingzoo.make, kind, normal), render_kwargs)
    raise unknown_ids.refusal(env_id, known)


def _of_suite(suite: suites.Suite, env_id: str, render_kwargs: dict[str, str]) -> Factory:
    suite.register(env_id)
    if (spec := spec_of(env_id)) is None:
        raise unknown_ids.refusal(env_id, list(suite.specs))

    def make(kwargs: dict[str, Any], count: int) -> Any:
        return suite.make(spec.id, kwargs | render_kwargs)

    return Factory(make, takes_worker_id=False, takes_count=False)


def spec_of(env_id: str) -> EnvSpec | None:
    with contextlib.suppress(gymnasium.error.Error):
        namespace, name, version = parse_env_id(env_id)
        if version is None:
            version = find_highest_version(namespace, name)
        return gymnasium.registry.get(get_env_id(namespace, name, version))
    return None


def _of_spec(spec: EnvSpec, render_kwargs: dict[str, str], prefers_vector: bool) -> Factory:
    # Gymnasium cannot put an id's own wrappers round a vector.
    can_be_vector = spec.vector_entry_point is not None and not spec.additional_wrappers
    is_vector = spec.entry_point is None or (prefers_vector and can_be_vector)

    def make(kwargs: dict[str, Any], count: int) -> Any:
        kwargs = kwargs | render_kwargs
        if is_vector:
            return gymnasium.make_vec(spec.id, count, "vector_entry_point", **kwargs)
        # The checker would trip over the old Gym API before it could be refused by name.
        return gymnasium.make(spec.id, **{"disable_env_checker": True, **kwargs})

    entry_point = spec.vector_entry_point if is_vector else spec.entry_point
    try:
        creator = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        name = suites.extra_for(str(entry_point))
        if name and isinstance(cause := error.__cause__ or error, ModuleNotFoundError):
            with extra(name, spec.id):
                raise cause from None
        raise UserError(f"env.id: {spec.id} cannot be imported: {error}") from None
    takes_worker_id = _wants_worker_id(creator) and WORKER_ID not in spec.kwargs
    return Factory(make, takes_worker_id, takes_count=is_vector)


def _of_callable(factory: Callable[..., Any], render_kwargs: dict[str, str]) -> Factory:
    """It is given only what it has a parameter for, besides the user's own arguments."""
    parameters = _parameters(factory)
    takes_count = "num_envs" in parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    accepted = {
        name: value for name, value in render_kwargs.items() if takes_any or name in parameters
    }

    def make(kwargs: dict[str, Any], count: int) -> Any:
        return factory(**({"num_envs": count} if takes_count else {}) | kwargs | accepted)

    return Factory(make, _wants_worker_id(factory), takes_count)


def _wants_worker_id(factory: Any) -> bool:
    is_bound = isinstance(factory, partial) and WORKER_ID in factory.keywords
    return WORKER_ID in _parameters(factory) and not is_bound


def _parameters(factory: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(factory).parameters
    except ValueError:  # a compiled class may have no signature
        return {}
