"""Reads TOML, YAML and JSON as people save them, into plain tables."""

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


def read_table(path: Path) -> dict[Any, Any]:
    parse = PARSERS.get(path.suffix.lower())
    if parse is None:
        raise UserError(f"{path}: a config file's name must end in one of {', '.join(PARSERS)}.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the config file {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is larger than the {MAX_BYTES} bytes that a config may have.")

    try:
        text = data.decode(json.detect_encoding(data))  # any Unicode encoding, marked or not
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # other code pages are fine in comments
    try:
        table = parse(re.sub(r"\r\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None
    if not isinstance(table, dict | None):
        raise UserError(f"{path} must hold keys and their values, such as steps and env.")
    return table or {}


def _parse_toml(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # tomllib gives a position but never the key, so quote the line.
        position = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(position[1]) - 1] if position else text.strip().split("\n")[-1]
        problem = str(error).replace("Cannot overwrite a value", "Duplicate key; keep only one")
        raise ValueError(f"{problem}: {line.strip():.200}") from None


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
                raise ValueError(f"Duplicate key; keep only one: {key}")
            table[key] = value
        return table

    return json.loads(text, object_pairs_hook=without_duplicates)


PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": _parse_toml,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
    ".json": _parse_json,
}
