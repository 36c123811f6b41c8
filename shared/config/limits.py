"""How much a config or a profile may hold.

A small text can stand for a huge value, or cost a parser hours, so each is measured first.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ruamel.yaml import events

from rollcast.shared.errors import UserError

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 32
MAX_DIGITS = 300
MAX_KEY_LENGTH = 500
MAX_SETTING_LENGTH = 10_000

TOO_DEEP = f"Keys and values may be nested {MAX_DEPTH} deep, and this is deeper."
TOO_MANY = f"A config may hold {MAX_VALUES:,} values, counting each use of an alias or a merge key."
TOO_LONG = f"A config may hold {MAX_BYTES:,} characters, counting each use of an alias."
TOO_BIG = f"A number may have {MAX_DIGITS} digits."

_TOO_BIG = 10**MAX_DIGITS
_KEY_PART = r"""(?: [\w-]++ | "(?:[^"\\\n]|\\.)*+"? | '[^'\n]*+'? )"""
_DOT = r"[ \t]*+ \. [ \t]*+"
# Comments, strings and values are matched only so that their dots are passed over.
_TOML_TOKEN = re.compile(
    rf"""
      \#.*
    | \"{{3}} (?: [^"\\] | \\[\s\S] | "(?!"") )*+ "*+
    | '{{3}} (?: [^'] | '(?!'') )*+ '*+
    | = [ \t]*+ [\w.-]++
    | {_KEY_PART} (?: {_DOT} {_KEY_PART} ){{,{MAX_DEPTH - 1}}}+ (?P<too_deep> {_DOT} {_KEY_PART} )?
    """,
    re.VERBOSE,
)
_YAML_INTEGER = re.compile(r"[-+]?[\d_:]++(\.[\d_]*+)?")  # YAML 1.1 has base 60, as in 1:30


def require_bounded(table: object) -> None:
    pending, count = [(table, 0)], 0
    while pending:
        value, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise UserError(TOO_DEEP)
        if isinstance(value, int) and abs(value) >= _TOO_BIG:
            raise UserError(TOO_BIG)
        if isinstance(value, Mapping | list | tuple | set):
            if (count := count + len(value)) > MAX_VALUES:
                raise UserError(TOO_MANY)
            inside = [*value, *value.values()] if isinstance(value, Mapping) else value
            pending += [(item, depth + 1) for item in inside]


def require_short_key(key: str) -> None:
    if key.count(".") >= MAX_DEPTH:
        raise UserError(TOO_DEEP)
    if len(key) > MAX_KEY_LENGTH:
        raise UserError(f"A key may have {MAX_KEY_LENGTH} characters, and {key:.40}... has more.")


def require_shallow_toml(text: str) -> None:
    """tomllib's time and memory grow with the square of the number of a key's parts."""
    if any(token["too_deep"] for token in _TOML_TOKEN.finditer(text)):
        raise UserError(TOO_DEEP)


@dataclass(frozen=True)
class _Size:
    nodes: int = 0
    characters: int = 0

    def plus(self, other: "_Size", times: int = 1) -> "_Size":
        return _Size(self.nodes + times * other.nodes, self.characters + times * other.characters)


def require_bounded_yaml(stream: Iterable[events.Event]) -> None:
    """An alias counts as all that it stands for, since a merge key copies it."""
    total = _Size()
    anchored: dict[str | None, _Size] = {}
    enclosing: list[tuple[str | None, _Size]] = []  # each one's anchor, and the total before it
    for event in stream:
        if isinstance(event, events.ScalarEvent):
            is_number = event.tag or (not event.style and _YAML_INTEGER.fullmatch(event.value))
            if is_number and 2 * event.value.count(":") > MAX_DIGITS:
                raise UserError(TOO_BIG)
            anchored[event.anchor] = _Size(1, len(event.value))
            total = total.plus(anchored[event.anchor])
        elif isinstance(event, events.CollectionStartEvent):
            enclosing.append((event.anchor, total))
            total = total.plus(_Size(1))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = enclosing.pop()
            anchored[anchor] = total.plus(before, times=-1)
        elif isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in enclosing):
                raise UserError(TOO_DEEP)
            total = total.plus(anchored.get(event.anchor, _Size()))

        if len(enclosing) > MAX_DEPTH:
            raise UserError(TOO_DEEP)
        if total.nodes > MAX_VALUES:
            raise UserError(TOO_MANY)
        if total.characters > MAX_BYTES:
            raise UserError(TOO_LONG)
