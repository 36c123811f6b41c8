"""Combines layers of settings into a config, and says which key is wrong and how to mend it.

A layer is a flat mapping such as {"algo.gamma": 0.9}. Later layers win.
"""

import difflib
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, PydanticSerializationError

from rollcast.shared.config import files, limits, sb3_keys
from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.config.algorithms import (
    ALGORITHMS,
    DEFAULT,
    STRUCTURE,
    Declaration,
    Declared,
    is_path,
    is_same_structure,
)
from rollcast.shared.config.defaults.derived import (
    derived_defaults,
    for_its_parts,
    for_its_rollouts,
)
from rollcast.shared.config.schema import Config
from rollcast.shared.config.section import Section
from rollcast.shared.config.teams import PolicySettings, Stage
from rollcast.shared.data import controls
from rollcast.shared.errors import UserError
from rollcast.shared.records import first_problem

Layer = dict[str, Any]

DECLARATION = "algo.declaration"  # rollcast sets it, from the class of a user's algorithm

_KWARGS = "env.kwargs"
_POLICIES = "policies"
_TOKEN = "browser.token"
_HIDDEN = "(hidden)"
# Python's ways to write a value, which are not TOML's.
_MEANT_AS_A_VALUE = re.compile(r"True|False|None|[-+]?(\.\d+|\d+\.)([eE][-+]?\d+)?|[(\[{].*")
# Values that are tables, and may also be given one entry at a time.
_TABLES = (f"{_KWARGS}.", "browser.observation.", "browser.actions.", "browser.agents.")


def _fields(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        if name == "algo":
            for settings in [CommonSettings] + [each.settings for each in ALGORITHMS.values()]:
                yield from (
                    (key, own) for key, own in _fields(settings, "algo.") if own.description
                )
        elif isinstance(field.default, Section):
            yield from _fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


KEYS = dict(_fields(Config))
_NESTED: dict[str, type[Section]] = {_POLICIES: PolicySettings, "curriculum.stages": Stage}
_SECTIONS = {key.partition(".")[0] for key in KEYS if "." in key}


def flatten(table: Mapping[Any, Any]) -> Layer:
    """A layer from nested tables, dotted keys, or both."""
    limits.require_bounded(table)
    layer: Layer = {}
    for key, value in _entries(table, ""):
        if key in layer:
            raise UserError(f"Duplicate key; keep only one: {key}")
        layer[key] = value
    return layer


def _entries(table: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        key = f"{prefix}{name}"
        limits.require_short_key(key)
        # Which keys `[algo]` has depends on the algorithm, so `resolve` checks those.
        is_setting = key in KEYS or key.rpartition(".")[0] == "algo"
        if is_setting and isinstance(value, str) and len(value) > limits.MAX_SETTING_LENGTH:
            raise UserError(f"{key} may have {limits.MAX_SETTING_LENGTH:,} characters.")
        if key.partition(".")[0] == _POLICIES:  # split up, so that a layer can change one value
            yield from _entries(value, f"{key}.") if isinstance(value, Mapping) else [(key, value)]
        elif key == _KWARGS or key.startswith(_TABLES) or is_setting:
            if not (key == _KWARGS and value is None):
                yield key, value
        elif key not in _SECTIONS:
            raise UserError(_unknown(key))
        elif isinstance(value, Mapping):
            yield from _entries(value, f"{key}.")
        elif value is not None:  # YAML's empty section
            example = next(known for known in KEYS if known.startswith(f"{key}."))
            raise UserError(f"{key} is a section, not a value. Set its keys, such as {example}.")


def _unknown(key: str, keys: Collection[str] = KEYS) -> str:
    if advice := sb3_keys.advice_for(key):
        return f"Unknown key {key}. {advice}"
    name = key.rpartition(".")[2].lower()
    elsewhere = [known for known in keys if known.rpartition(".")[2] == name]
    close = difflib.get_close_matches(key.lower(), elsewhere, n=1, cutoff=0) or (
        difflib.get_close_matches(key.lower(), [*keys, *_SECTIONS], n=1)
    )
    advice = f"Did you mean {close[0]}?" if close else "`rollcast config` lists the keys."
    return f"Unknown key {key}. {advice}"


def split_assignment(assignment: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is read as TOML, or else as a string."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not (key and equals):
        given = re.sub(r"(?<=token).+", "...", assignment)
        raise UserError(f"--set takes KEY=VALUE, such as algo.gamma=0.98, not {given!r:.200}.")
    limits.require_short_key(key)
    try:
        (value,) = files.parse(f"value = {text}", ".toml").values()
    except UserError as error:
        raise UserError(f"{key}: {error}") from None
    except ValueError:
        if key.startswith(_KWARGS) and _MEANT_AS_A_VALUE.fullmatch(text):
            raise UserError(
                f"{key}: {text:.80} would reach the environment as text. Write it as TOML does, "
                "such as true or false, 0.5, [1, 2] or {a = 1}, or put it in double quotes if "
                "text is meant."
            ) from None
        value = text
    return key, value


def parse_assignment(assignment: str) -> Layer:
    return flatten(dict([split_assignment(assignment)]))


def resolve(*layers: Layer) -> Config:
    """The defaults under all the layers. `env.kwargs` is replaced whole, or one key at a time."""
    given = {key: value for layer in layers for key, value in layer.items()}
    name = _algorithm_of(given)
    declaration = _declaration_in(given, name)
    is_fine_tuning = any(layer.get("init.policy") for layer in layers)
    defaults = declaration.defaults | (declaration.fine_tuning if is_fine_tuning else {})
    defaults |= for_its_rollouts(given, defaults)
    config = _combined(defaults, *layers, {"algo.name": name})
    derived = derived_defaults(config, given)
    return _combined(defaults, derived, *layers, {"algo.name": name}) if derived else config


def _combined(*layers: Layer) -> Config:
    table: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            *sections, last = key.split(".")
            node = table
            for section in sections:
                if not isinstance(node.get(section), dict):
                    node[section] = {}
                node = node[section]
            node[last] = _copied(value)
    limits.require_bounded(table)
    try:
        config = Config.model_validate(table)
        stored = config.model_dump_json(indent=2).encode()
    except ValidationError as error:
        raise UserError(_explain(error)) from None
    except PydanticSerializationError:
        raise UserError("A setting or a path is not UTF-8 text. Retype it, or rename it.") from None
    if config.browser.token == _HIDDEN:
        raise UserError(f"{_TOKEN} is {_HIDDEN}, as `rollcast config` prints it. Set the real one.")
    if len(stored) >= limits.MAX_BYTES:
        raise UserError(
            f"As a run stores it, this config is over the {limits.MAX_BYTES:,} bytes that one may "
            "have. Keep large data in a file, and give the environment its path."
        )
    return config


def _copied(value: Any) -> Any:
    """So that a later layer can change an entry, and leave the earlier layer as it was."""
    return {k: _copied(v) for k, v in value.items()} if isinstance(value, Mapping) else value


def without_secrets(config: Config) -> Config:
    """For showing."""
    if not config.browser.token:
        return config
    browser = config.browser.model_copy(update={"token": _HIDDEN})
    return config.model_copy(update={"browser": browser})


def algorithms_with(key: str) -> list[str]:
    section, _, name = key.partition(".")
    return [
        algorithm
        for algorithm, each in ALGORITHMS.items()
        if section != "algo" or name in each.settings.model_fields
    ]


def candidates(layer: Layer) -> list[str]:
    """The built-in algorithms that can have all these settings, the preferred first."""
    own = [(re.sub(rf"^{_POLICIES}\.[^.]+\.", "", key), value) for key, value in layer.items()]
    names = [each for each in ALGORITHMS if all(each in algorithms_with(key) for key, _ in own)]
    ruled_out = set()
    for key, value in own:
        # SAC's own keys mean SAC, although FlashSAC has them too: their best values differ.
        is_sacs = algorithms_with(key) == ["flashsac", "sac"] and "sac" in names
        is_scaled = key == "algo.reward_scale" and _spelt(value) != "auto"
        if is_sacs or is_scaled or (key, value) == ("algo.batch_size", 1):
            ruled_out.add("flashsac")
        if key == "algo.global_state" and value:
            ruled_out.add("dqn")
    return [name for name in names if name not in ruled_out]


def _algorithm_of(layer: Layer) -> str:
    """The algorithm named, or else the first candidate, until the spec is known."""
    name = _spelt(layer.get("algo.name", next(iter(candidates(layer)), DEFAULT)))
    if name not in ALGORITHMS and not is_path(name):
        raise UserError(
            f"algo.name cannot be {name!r:.80}. It should be one of "
            f"{', '.join(map(repr, ALGORITHMS))}, or a class of your own, as file.py:Class."
        )
    return name


def _spelt(name: object) -> str:
    return str(name).strip() if is_path(name) else str(name).strip().lower()


def _declaration_in(layer: Layer, name: str) -> Declaration:
    """Of the algorithm with that name. Raises UserError for a key that it does not have."""
    try:
        is_own = is_path(name)
        found = Declaration(**layer[DECLARATION]) if is_own else ALGORITHMS[name].declaration
    except (KeyError, TypeError):
        raise UserError(f"{DECLARATION} is missing. Give the class again, with --algo.") from None
    except ValidationError as error:
        raise UserError(f"{DECLARATION}.{first_problem(error)}.") from None
    own = [f"algo.{key}" for key in found.keys] + ([DECLARATION] if is_own else [])
    for key in (*layer, *found.defaults, *found.fine_tuning):
        if key in own or not key.startswith("algo."):
            continue
        if owners := algorithms_with(key):
            raise UserError(
                f"{key} is a setting of {' and '.join(owners)}, not of {name}. "
                f"Leave it out, or use --algo {owners[0]}."
            )
        raise UserError(_unknown(key, [*own, *KEYS]))
    return found


def beneath(stored: Config, changes: Layer, *, has_networks: bool = True) -> Layer:
    """A stored config as a layer, less the settings that the algorithm in `changes` lacks."""
    layer = flatten(stored.model_dump())
    plain = {key: re.sub(rf"^{_POLICIES}\.[^.]+\.", "", key) for key in layer}
    name = _spelt(changes.get("algo.name", stored.algo.name))
    if is_same_structure(name, stored.algo.name):
        if not (isinstance(stored.algo, Declared) and DECLARATION in changes):
            return layer
        # A user's class may have lost some since.
        remaining = _declaration_in(changes, stored.algo.name).keys
        lost = {f"algo.{key}" for key in stored.algorithm.keys if key not in remaining}
        return {key: layer[key] for key, own in plain.items() if own not in lost}
    kept = [f"algo.{each}" for each in STRUCTURE if has_networks]
    layer = {key: layer[key] for key, own in plain.items() if own in kept or own[:5] != "algo."}
    for key, value in (stored.algorithm.defaults | for_its_parts(stored)).items():
        if key not in kept and layer.get(key) == value:  # its algorithm's choice, not the user's
            del layer[key]
    is_fine_tuning = has_networks and name in ALGORITHMS
    return layer | (ALGORITHMS[name].declaration.fine_tuning if is_fine_tuning else {})


def adopt(table: Mapping[Any, Any], origin: str) -> Config:
    """Load a config that rollcast itself wrote, though perhaps in a later release."""
    try:
        return resolve(flatten(table))
    except UserError as error:
        raise UserError(
            f"{origin}: {error} If a later rollcast wrote it, upgrade this one."
        ) from None


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    path = ".".join(map(str, problem["loc"]))
    key = next((known for known in KEYS if f"{path}.".startswith(f"{known}.")), None)
    if key is None:
        return message
    if key in _NESTED:
        return _explain_nested(key, path.removesuffix(".[key]"), problem, message)
    return explain_value(key, problem, KEYS[key].description)


def explain_value(key: str, problem: ErrorDetails, description: str | None) -> str:
    message = problem["msg"].removeprefix("Value error, ").replace("Input", "It")
    message = message.replace("valid tuple", "list, such as [1, 2]").replace("Tuple", "The list")
    if problem["type"] == "missing":
        message = "The list is too short"
    value = "that" if key == _TOKEN else f"{problem['input']!r:.80}"
    return f"{key} cannot be {value}. {message}." + (f" ({description})" if description else "")


def _explain_nested(key: str, path: str, problem: ErrorDetails, message: str) -> str:
    known = ", ".join(_NESTED[key].model_fields)
    if problem["type"] == "extra_forbidden":
        return f"Unknown key {path}. The keys there are {known}."
    if problem["type"] == "model_type":
        return f"{path} should be a table, with any of {known}."
    message = message.replace("valid tuple", "list").replace("Input", "It")
    return f"{path}: {message}."


def differences(stored: Config, wanted: Config) -> list[str]:
    old, new = (flatten(config.model_dump(mode="json")) for config in (stored, wanted))
    changed = (key for key in new if key in old and key != DECLARATION and old[key] != new[key])
    return [k if k == _TOKEN else f"{k} from {old[k]!r} to {new[k]!r}" for k in changed]


def require_resumable(stored: Config, wanted: Config) -> None:
    """Refuse, by name, a change that the run's weights would not survive."""
    policies = dict.fromkeys(["", *stored.policies, *wanted.policies])
    for policy, name in itertools.product(policies, ("name", "global_state", *STRUCTURE)):
        old, new = stored.of(policy).algo, wanted.of(policy).algo
        if not is_same_structure(getattr(old, name), getattr(new, name)):
            key = f"{_POLICIES}.{policy}.algo.{name}" if policy else f"algo.{name}"
            raise UserError(
                f"{key} cannot change in a run that has begun: "
                f"it is {old.model_dump(mode='json')[name]}. "
                "Keep that value, or start a new run with another --run-dir."
            )
    _require_same_shape(stored, wanted)
    controls.require_same(controls.of(stored), controls.of(wanted))
    # A path that has since been deleted is no longer spelt as it was stored, and does no harm.
    if wanted.init.policy not in ("", stored.init.policy) and Path(wanted.init.policy).exists():
        raise UserError(
            "init.policy cannot be set for a run that has begun. "
            "Start a new run with another --run-dir."
        )


def _require_same_shape(stored: Config, wanted: Config) -> None:
    """A user's class may have been edited. It may gain heads for other kinds of action."""
    old, new = stored.algorithm, wanted.algorithm
    is_kept = {
        "parts": old.parts == new.parts,
        "data": old.data == new.data,
        "heads": all(
            is_same_structure(own, new.heads.get(kind)) for kind, own in old.heads.items()
        ),
    }
    if changed := [what for what, is_same in is_kept.items() if not is_same]:
        raise UserError(
            f"algo.name: the {changed[0]} of {wanted.algo.name} cannot change in a run that has "
            "begun. Put the class back as it was, or start a new run with another --run-dir."
        )
