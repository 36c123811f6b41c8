"""Finds what makes an environment: a registered id, a module's factory or a file's."""

import contextlib
import importlib
import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from rollcast.emulators.worlds.registry import WORLDS
from rollcast.shared import user_code
from rollcast.shared.errors import UserError, extra

# Takes `env.kwargs` and the number of environments wanted. Returns one, or a vector of them.
Factory = Callable[[dict[str, Any], int], Any]

_FORMS = "a Gymnasium or PettingZoo id, package.module:factory or path/to/file.py:factory"


def find(env_id: str, *, renders: bool = False) -> Factory:
    """Import whatever `env_id` names, without making an environment."""
    wishes = {"render_mode": "rgb_array"} if renders else {}
    source, _, name = env_id.rpartition(":")
    if env_id.endswith(".py"):
        raise UserError(f"env.id: name the class or function too, as in {env_id}:make_env.")
    if not source:
        return _registered(name, wishes)

    module = user_code.module(source, "env.id")
    is_id = name in gymnasium.registry or "/" in name
    if is_id and not callable(getattr(module, name, None)):
        return _registered(name, wishes)  # the import registered it
    return partial(_call, user_code.member(module, name, "env.id"), wishes)


def _registered(env_id: str, wishes: dict[str, str]) -> Factory:
    if entry_point := WORLDS.get(env_id):
        with extra("worlds", env_id):
            module, _, name = entry_point.partition(":")
            return partial(_call, getattr(importlib.import_module(module), name), wishes)
    with contextlib.suppress(KeyError, gymnasium.error.Error):
        namespace, name, version = parse_env_id(env_id)
        if version is None:
            version = find_highest_version(namespace, name)
        spec = gymnasium.registry[get_env_id(namespace, name, version)]
        return partial(_make_registered, spec, wishes)
    known = [*gymnasium.registry, *WORLDS]
    with contextlib.suppress(ImportError):
        import pettingzoo

        known += pettingzoo.parallel_registry
        for kind, registry in [
            ("parallel", pettingzoo.parallel_registry),
            ("aec", pettingzoo.aec_registry),  # so that it can be refused as turn-based
        ]:
            if (normal := re.sub(r"_(v\d+)$", r"-\1", env_id)) in registry:
                return partial(_call, partial(pettingzoo.make, kind, normal), wishes)
    advice = user_code.suggest(env_id, known) or f"Give {_FORMS}."
    raise UserError(f"env.id: unknown environment {env_id!r}. {advice}")


def _make_registered(
    spec: EnvSpec, wishes: dict[str, str], kwargs: dict[str, Any], count: int
) -> Any:
    kwargs = kwargs | wishes
    if spec.vector_entry_point and (count > 1 or spec.entry_point is None):
        return gymnasium.make_vec(spec.id, count, "vector_entry_point", **kwargs)
    # The checker would trip over the old Gym API before it could be refused by name.
    return gymnasium.make(spec.id, **{"disable_env_checker": True, **kwargs})


def _call(
    factory: Callable[..., Any], wishes: dict[str, str], kwargs: dict[str, Any], count: int
) -> Any:
    """A factory is given only what it has a parameter for, besides the user's own arguments."""
    parameters = inspect.signature(factory).parameters
    if "num_envs" in parameters:
        kwargs = {"num_envs": count, **kwargs}
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    granted = {name: wish for name, wish in wishes.items() if takes_any or name in parameters}
    return factory(**kwargs | granted)
