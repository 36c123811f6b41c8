"""Finds what makes an environment: a Gymnasium id, a module's factory or a file's."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from rollcast.shared import user_code
from rollcast.shared.errors import UserError

# Takes `env.kwargs` and the number of environments wanted. Returns one, or a vector of them.
Factory = Callable[[dict[str, Any], int], Any]

_FORMS = "a Gymnasium id, package.module:factory or path/to/file.py:factory"


def find(env_id: str, *, renders: bool = False) -> Factory:
    """Import whatever `env_id` names, without making an environment."""
    wishes = {"render_mode": "rgb_array"} if renders else {}
    source, _, name = env_id.rpartition(":")
    if env_id.endswith(".py"):
        raise UserError(f"env.id: name the class or function too, as in {env_id}:make_env.")
    if not source:
        return partial(_make_registered, _registered(name), wishes)

    module = user_code.module(source, "env.id")
    if name in gymnasium.registry and not callable(getattr(module, name, None)):
        return partial(
            _make_registered, gymnasium.registry[name], wishes
        )  # the import registered it
    return partial(_call, user_code.member(module, name, "env.id"), wishes)


def _registered(env_id: str) -> EnvSpec:
    try:
        namespace, name, version = parse_env_id(env_id)
        if version is None:
            version = find_highest_version(namespace, name)
        return gymnasium.registry[get_env_id(namespace, name, version)]
    except (KeyError, gymnasium.error.Error):
        advice = user_code.suggest(env_id, gymnasium.registry) or f"Give {_FORMS}."
        raise UserError(f"env.id: unknown environment {env_id!r}. {advice}") from None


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
