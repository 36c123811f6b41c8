"""Reads TOML, YAML and JSON as people save them, into plain tables."""

import codecs
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rollcast.shared.errors import UserError

MAX_BYTES = 1 << 20
_AS_WINDOWS_1252 = "rollcast-windows-1252"
_DUPLICATE = "Duplicate key; keep only one"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Right for a Western file's accents, and harmless in a comment from any other code page."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS_1252, _as_windows_1252)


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

    text = as_text(data)
    if not text.strip():
        raise UserError(f"{path} is empty. Save it again.")
    try:
        table = PARSERS[path.suffix.lower()](text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {_quoting(str(error), text)}") from None
    if not isinstance(table, dict | None):
        raise UserError(f"{path} must hold keys and their values, such as steps and env.")
    return table or {}


def as_text(data: bytes) -> str:
    text = data.decode(json.detect_encoding(data), errors=_AS_WINDOWS_1252)
    return re.sub(r"\r\n?", "\n", text)


def _quoting(problem: str, text: str) -> str:
    """Parsers give a line's number but seldom its key, so add the line."""
    number = re.search(r"line (\d+)", problem)
    lines = text.rstrip().split("\n")
    if number is None and "end of document" not in problem:
        return problem
    line = lines[min(int(number[1]), len(lines)) - 1] if number else lines[-1]
    return f"{problem}: {line.strip()!r:.200}"


def _parse_toml(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(str(error).replace("Cannot overwrite a value", _DUPLICATE)) from None


def _parse_yaml(text: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        raise ValueError(f"{error.problem} (at line {error.problem_mark.line + 1})") from None
    except (YAMLError, TypeError) as error:
        raise ValueError(" ".join(str(error).split())) from None


def _parse_json(text: str) -> Any:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise ValueError(f"{_DUPLICATE}: {key}")
            table[key] = value
        return table

    return json.loads(text, object_pairs_hook=without_duplicates)


PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": _parse_toml,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
    ".json": _parse_json,
}
