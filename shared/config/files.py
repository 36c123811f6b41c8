"""Reads TOML, YAML and JSON into plain tables."""

import io
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from rollcast.shared.config import limits
from rollcast.shared.config.limits import MAX_BYTES
from rollcast.shared.errors import UserError

_DUPLICATE = "Duplicate key; keep only one"
# YAML 1.1, which PyYAML reads, has these as booleans. The last is Python's word for null.
_AMBIGUOUS = re.compile(r"\b((?i:yes|no|on|off)|None)\b")


class BadSyntax(ValueError):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


def read_table(path: Path) -> dict[Any, Any]:
    if path.suffix.lower() not in PARSERS:
        raise UserError(f"{path}: a config file's name must end in one of {', '.join(PARSERS)}.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the config file {path}: {error.strerror}.") from None
    return parse_table(data, path)


def parse_table(data: bytes, path: Path) -> dict[Any, Any]:
    """`path` gives the format, and a name for messages."""
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is larger than the {MAX_BYTES} bytes that a config may have.")

    text = as_text(data, path)
    if not text.strip():
        raise UserError(f"{path} is empty. Save it again.")
    try:
        table = parse(text, path.suffix.lower())
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except BadSyntax as error:
        raise UserError(f"{path}: {_quoting(error, text)}{_invisible_in(text)}") from None
    if not isinstance(table, dict | None):
        raise UserError(f"{path} must hold keys and their values, such as steps and env.")
    return table or {}


def parse(text: str, suffix: str) -> Any:
    """Raises BadSyntax, or UserError for what is over a limit."""
    try:
        value = PARSERS[suffix](text)
    except RecursionError:
        raise UserError(limits.TOO_DEEP) from None
    limits.require_bounded(value)
    return value


def as_text(data: bytes, path: Path) -> str:
    advice = "Save it as UTF-8, unless it is damaged."
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path} is not UTF-8 text, at line {line}. {advice}") from None
    if "\0" in text:  # none of the formats allows one
        raise UserError(f"{path} is not UTF-8 text: it holds zero bytes. {advice}")
    return text


def _quoting(error: BadSyntax, text: str) -> str:
    """Parsers give a line's number but seldom its key, so add the line, unless it has a secret."""
    if error.line is None:
        return f"{error!s:.300}"
    lines = text.rstrip().split("\n")
    line = lines[min(error.line, len(lines)) - 1]
    if secret := re.search(r"token\W", line, re.IGNORECASE):
        key = f"{line[: secret.end()].strip()!r:.200}"
        return f"Bad syntax or a duplicate at line {error.line}: {key}, whose value is not shown"
    return f"{error!s:.300}: {line.strip()!r:.200}"


def _invisible_in(text: str) -> str:
    """Text that is pasted from a web page has them, and YAML notices only lines later."""
    before, space, _ = text.partition("\N{NO-BREAK SPACE}")
    line = before.count("\n") + 1
    return f". Line {line} has a no-break space, where a plain one may be meant." if space else ""


def _parse_toml(text: str) -> Any:
    limits.require_shallow_toml(text)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14, the place is given only in the text: a line, or the document's end.
        number = re.search(r"line (\d+), column \d+\)$", str(error))
        raise BadSyntax(str(error), int(number[1]) if number else text.count("\n") + 1) from None
    except ValueError:  # from int(), whose limit is higher than ours
        raise UserError(limits.TOO_BIG) from None


def _parse_yaml(text: str) -> Any:
    try:
        limits.require_bounded_yaml(YAML(typ="safe", pure=True).parse(text))
        if _AMBIGUOUS.search(text):
            _require_clear_kwargs(YAML(typ="safe", pure=True).compose(text))
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        # The message for a duplicate has both values, and either may be a secret.
        problem = _DUPLICATE if isinstance(error, DuplicateKeyError) else str(error.problem)
        line = error.problem_mark.line + 1
        raise BadSyntax(f"{problem:.200} (at line {line})", line) from None
    except (UserError, RecursionError):
        raise
    except Exception as error:  # a tag such as !!bool lets through whatever its value causes
        raise BadSyntax("it is not valid YAML: " + " ".join(str(error).split())) from None


def _require_clear_kwargs(node: Node | None, is_inside: bool = False) -> None:
    """A setting has a type to be read by. An environment would get "no", which is true."""
    if isinstance(node, MappingNode):
        for key, value in node.value:
            _require_clear_kwargs(value, is_inside or "kwargs" in str(key.value).split("."))
    elif isinstance(node, SequenceNode):
        for item in node.value:
            _require_clear_kwargs(item, is_inside)
    elif is_inside and isinstance(node, ScalarNode):
        is_bare_text = not node.style and str(node.tag).endswith(":str")
        if is_bare_text and _AMBIGUOUS.fullmatch(node.value):
            raise UserError(
                f"{node.value}, at line {node.start_mark.line + 1}, would reach the environment "
                "as text. Write true, false or null, or put it in quotes if text is meant."
            )


def _parse_json(text: str) -> Any:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise BadSyntax(f"{_DUPLICATE}: {key}")
            table[key] = value
        return table

    def integer(digits: str) -> int:
        if len(digits.lstrip("-")) > limits.MAX_DIGITS:
            raise UserError(limits.TOO_BIG)
        return int(digits)

    try:
        return json.loads(text, object_pairs_hook=without_duplicates, parse_int=integer)
    except json.JSONDecodeError as error:
        raise BadSyntax(str(error), error.lineno) from None


PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": _parse_toml,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
    ".json": _parse_json,
}
