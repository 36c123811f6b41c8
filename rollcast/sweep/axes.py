"""Reads `--vary`: the values, or the range, that a key is to take."""

import contextlib
import math
import re
from typing import Any, get_args

from rollcast.shared.config import layers
from rollcast.shared.errors import UserError
from rollcast.shared.records import Record

_NUMBER = r"[-+]?(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})")
_WIDE = 10  # the ratio of a range's ends, from which it is searched on a logarithmic scale


class Choices(Record):
    values: list[Any]


class Range(Record):
    low: float
    high: float
    is_whole: bool

    @property
    def values(self) -> list[Any]:
        """Its ends."""
        return [int(end) if self.is_whole else end for end in (self.low, self.high)]

    @property
    def is_logarithmic(self) -> bool:
        return 0 < _WIDE * self.low <= self.high * (1 + 1e-9)

    def rounded(self, value: float) -> float:
        """To the digits that matter, which makes a config that can be read."""
        size = value if self.is_logarithmic else self.high - self.low
        tidy = round(value, 2 - math.floor(math.log10(size)))
        return value if self.is_whole else min(max(tidy, self.low), self.high)


Axis = Choices | Range


def parse(texts: list[str]) -> dict[str, Axis]:
    axes: dict[str, Axis] = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if not (key and values.strip(", ")):
            raise UserError(
                f"--vary takes KEY=A,B or KEY=LOW..HIGH, such as algo.gamma=0.9,0.99, not "
                f"{text!r:.200}."
            )
        if key == "seed":
            raise UserError("--vary seed: give --seeds N instead, and --seed for the first.")
        if key in axes:
            raise UserError(f"--vary has {key} twice. Give all its values at once, as {key}=A,B.")
        ends = _RANGE.fullmatch(values)
        axes[key] = _range(key, *ends.groups()) if ends else _choices(key, values)
    return axes


def _range(key: str, *ends: str) -> Range:
    low, high = map(float, ends)
    if not -math.inf < low < high < math.inf:
        raise UserError(f"--vary {key}: a range goes from a lower to a higher number.")
    is_whole = all(re.fullmatch(r"[-+\d_]+", end) for end in ends)
    if field := layers.KEYS.get(re.sub(r"^policies\.[^.]+\.", "", key)):  # which knows better
        is_whole = not _admits_floats(field.annotation) and low.is_integer() and high.is_integer()
    return Range(low=low, high=high, is_whole=is_whole)


def _admits_floats(annotation: Any) -> bool:
    return annotation is float or any(map(_admits_floats, get_args(annotation)))


def _choices(key: str, text: str) -> Choices:
    if re.search(r"\d\s*\.{2,}\s*[-+]?\d", text) and not {*text} & {*"'\""}:
        raise UserError(f"--vary {key} takes one range, LOW..HIGH, or a list, not {text!r:.80}.")
    values = _as_list(key, text)
    for index, value in enumerate(values):
        if repr(value) in map(repr, values[:index]):
            raise UserError(f"--vary {key} has {value!r:.80} twice.")
    return Choices(values=values)


def _as_list(key: str, text: str) -> list[Any]:
    """As TOML if it can be, so that a value may hold commas, and else word by word."""
    with contextlib.suppress(UserError):
        _, values = layers.split_assignment(f"{key}=[{text}]")
        if isinstance(values, list):
            return values
    return [layers.split_assignment(f"{key}={word}")[1] for word in text.split(",") if word.strip()]
