"""Reads the fields of a tab's reply. Whatever is wrong with one is named."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from rollcast.emulators.pool import StepType
from rollcast.shared.config.browser import BrowserSettings
from rollcast.shared.protocol.league import OUTCOME
from rollcast.shared.records import Array

T = TypeVar("T")
Reply = dict[str, Any]

_LARGEST = float(np.finfo(np.float32).max)
_IN_WORDS: dict[type, str] = {dict: "an object", list: "an array", bool: "true or false"}
# As other protocols spell them, in lower case and with no underscore.
_TIME_LIMITS = ("truncated", "truncation", "truncations", "trunc", "timeout", "timedout")
_ENDINGS = ("done", "dones", "isdone", "episodedone", "terminal", "terminated", "isterminated")
_INFOS = ("info", "infos")


class BadReply(Exception):
    pass


def required(parent: Reply, name: str, kind: type[T], at: str = "") -> T:
    if not isinstance(value := parent.get(name), kind):
        raise BadReply(f"{at}{name} should be {_IN_WORDS[kind]}, not {_shown(value)}")
    return value


def optional(parent: Reply, name: str, kind: type[T], at: str = "") -> T | None:
    return None if parent.get(name) is None else required(parent, name, kind, at)


def ending(
    parent: Reply, is_done: bool, at: str = "", default: StepType | None = None
) -> StepType | None:
    """`truncated` says why it is done. As in Gymnasium, `terminated` wins over that.

    `default` is how the whole game has ended, which holds for an agent that says no more.
    """
    terminated, truncated = (_flag(parent, name, at) for name in ("terminated", "truncated"))
    if terminated or truncated:
        return StepType.TERMINATED if terminated else StepType.TRUNCATED
    if is_done and (default is None or truncated is False):
        return StepType.TERMINATED
    return default


def _flag(parent: Reply, name: str, at: str) -> bool | None:
    return False if parent.get(name) == 0 else optional(parent, name, bool, at)


def refuse_misnamed(parent: Reply, known: Collection[str], at: str = "") -> None:
    """A game may send fields of its own, but not an ending or an outcome that would be lost."""
    is_done = any(parent.get(name) is True for name in known)
    for name, value in parent.items():
        if name in known or not value:
            continue
        word = name.lower().replace("_", "")
        inner = value.values() if isinstance(value, dict) else ()
        is_set = value == 1 or any(each is True for each in inner)
        is_lost = (
            (is_set and word.endswith(_TIME_LIMITS) and not parent.get("truncated"))
            or (is_set and word in _ENDINGS and not is_done)
            or word == OUTCOME
            or (
                word in _INFOS
                and any(isinstance(e, dict) and OUTCOME in e for e in (value, *inner))
            )
        )
        if is_lost:
            raise BadReply(
                f"{at}{name:.40} would be ignored: the fields there are {', '.join(known)}"
            )


def number(value: Any, at: str) -> float:
    if type(value) not in (int, float) or not abs(value) <= _LARGEST:
        raise BadReply(f"{at} should be a finite number, not {_shown(value)}")
    return float(value)


def observation(value: object, at: str, settings: BrowserSettings) -> object:
    shapes = settings.observation
    if not isinstance(shapes, Mapping):
        return _array(value, at, shapes)
    if not isinstance(value, dict):
        raise BadReply(f"{at} should be an object of {', '.join(shapes)}, not {_shown(value)}")
    return {name: _array(value.get(name), f"{at}.{name}", own) for name, own in shapes.items()}


def _array(value: object, at: str, shape: tuple[int, ...]) -> Array:
    """It may be flat, whatever its shape. JavaScript sends NaN as null."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise BadReply(f"{at} has rows of different lengths") from None
    if array.dtype.kind not in "biuf" or not (np.abs(array.astype(float)) <= _LARGEST).all():
        raise BadReply(f"{at} should be an array of finite numbers, not {_shown(value)}")
    if array.shape != shape and (array.ndim > 1 or array.size != np.prod(shape)):
        raise BadReply(
            f"{at} has the shape {list(array.shape)}, and browser.observation says {list(shape)}"
        )
    return array.reshape(shape)


def _shown(value: object) -> str:
    return "missing or null" if value is None else f"{value!r:.60}"
