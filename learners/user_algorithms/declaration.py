"""Reads what an algorithm's class declares, and refuses a class that could not run."""

import inspect
from collections.abc import Mapping
from typing import Any, TypeGuard, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.user_algorithms.mistakes import line_of, mistake
from rollcast.shared.code import classes, user_code
from rollcast.shared.config import layers
from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.config.algorithms import BASE_SETTINGS, Data, Declaration
from rollcast.shared.errors import UserError
from rollcast.shared.networks.heads import HEADS, Head
from rollcast.shared.records import PARTS, first_problem

T = TypeVar("T")
AlgorithmClass = type[Algorithm[Any]]

_HEADS_FOR = {
    "Box": ("gaussian", "bounded_gaussian", "clipped", "deterministic"),
    "Discrete": ("categorical", "quantiles"),
    "MultiDiscrete": ("categorical",),
    "MultiBinary": ("categorical",),
    "Hybrid": ("gaussian", "bounded_gaussian", "clipped"),
}
_KINDS = tuple(_HEADS_FOR)
_EXAMPLES = {
    "Settings": "OffPolicySettings",
    "data": '"replay"',
    "heads": '{"Box": "gaussian"}',
    "parts": '{"critic": Part("critic"), "policy": Part("policy")}',
}


def find_algorithm(path: str) -> AlgorithmClass:
    try:
        found = classes.find(path, "algo.name")
    except UserError as error:
        raise type(error)(f"{str(error).rstrip('.')}{line_of(error.__context__)}.") from None
    if not _is_subclass(found, Algorithm):
        raise mistake(found, "it must be a subclass of rollcast.algorithm.Algorithm")
    return found


def declaration_of_class(kind: AlgorithmClass, path: str) -> Declaration:
    """`path` is how it was found, and so how a head beside it will be."""
    for name, example in _EXAMPLES.items():
        if not hasattr(kind, name):
            raise mistake(kind, f"it does not declare `{name}`, as in {name} = {example}")
    _require_settings(kind)
    _require_parts(kind)
    _require_constructor(kind, "settings", "architecture")
    if not (isinstance(kind.heads, Mapping) and kind.heads and set(kind.heads) <= set(_KINDS)):
        raise mistake(kind, f"`heads` must map some of {', '.join(_KINDS)} to a head each")
    heads = {space: _path_of_head(kind, space, path) for space in kind.heads}
    try:
        return Declaration.of(kind.Settings, kind.data, heads, kind.parts)
    except ValidationError as error:
        raise mistake(kind.Settings, first_problem(error)) from None
    except PydanticSerializationError as error:
        raise mistake(kind.Settings, f"a config cannot hold its defaults ({error})") from None


def settings_of_class(
    kind: AlgorithmClass, stored: CommonSettings, section: str = "algo"
) -> CommonSettings:
    """The config's values as the class's own `Settings`, whose bounds and checks now apply."""
    try:
        return kind.Settings.model_validate(stored.model_dump(exclude={"declaration"}))
    except ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:
            raise UserError(f"{section}: {problem['msg'].removeprefix('Value error, ')}") from None
        name = str(problem["loc"][0])
        key, field = f"{section}.{name}", kind.Settings.model_fields.get(name)
        if field is None:
            raise mistake(kind, f"the run has {key}, and its Settings do not") from None
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            raise UserError(f"{key} has no default. Set it, with --set {key}=VALUE.") from None
        raise UserError(layers.explain_value(key, problem, field.description)) from None


def _require_settings(kind: AlgorithmClass) -> None:
    if kind.data not in get_args(Data):
        raise mistake(kind, f'`data` must be "replay" or "rollouts", not {kind.data!r:.80}')
    base = BASE_SETTINGS[kind.data]
    if not _is_subclass(kind.Settings, base):
        raise mistake(kind, f'with data = "{kind.data}", `Settings` must extend {base.__name__}')
    if "declaration" in kind.Settings.model_fields:
        raise mistake(kind.Settings, "rollcast keeps the name `declaration` for itself")
    try:
        layers.flatten({**kind.Settings.defaults, **kind.Settings.fine_tuning})
    except UserError as error:
        raise mistake(kind.Settings, f"in its `defaults`: {str(error).rstrip('.')}") from None


def _require_parts(kind: AlgorithmClass) -> None:
    parts = kind.parts
    is_table = isinstance(parts, Mapping) and all(isinstance(p, Part) for p in parts.values())
    if not (is_table and (len(parts) == 1 or set(parts) == set(PARTS))):
        raise mistake(kind, f"`parts` must have a single Part, or be like {_EXAMPLES['parts']}")
    for name in dict.fromkeys([*parts, *PARTS]):
        method = f"update_{name}"
        is_written = getattr(kind, method, None) is not getattr(Algorithm, method, None)
        if name in parts and not is_written:
            raise mistake(kind, f"it has a {name} part, but no method {method}(self, batch)")
        if is_written and name not in parts:
            raise mistake(kind, f"it has no {name} part, so its {method} would never be called")
        if is_written and not _accepts(getattr(kind, method), "self", "batch"):
            raise mistake(kind, f"its {method} must take (self, batch)")


def _path_of_head(kind: AlgorithmClass, space: str, path: str) -> str:
    head = kind.heads[space]
    if isinstance(head, str) and head in HEADS:
        if head not in _HEADS_FOR[space]:
            raise mistake(kind, f"the {head} head cannot choose {space} actions")
        return head
    if not (isinstance(head, type) and issubclass(head, Head)):
        raise mistake(kind, f"its {space} head must be {', '.join(HEADS)} or a subclass of Head")
    _require_constructor(head, "features", "architecture")
    own_path, source = classes.path_of(head), path.rpartition(":")[0]
    if not classes.is_importable(own_path):
        if classes.is_importable(path):
            raise mistake(head, "actors must import it, so define it at the top of a file")
        return own_path
    is_beside = head.__module__ == kind.__module__ and classes.is_importable(path)
    is_reachable = is_beside and hasattr(user_code.module(source, "algo.name"), head.__name__)
    return f"{source}:{head.__name__}" if is_reachable else own_path


def _require_constructor(kind: type, *parameters: str) -> None:
    if not _accepts(kind, *parameters):
        raise mistake(kind, f"its __init__ must take (self, {', '.join(parameters)})")


def _accepts(function: Any, *arguments: str) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def _is_subclass(found: object, base: type[T]) -> TypeGuard[type[T]]:
    return isinstance(found, type) and issubclass(found, base)
