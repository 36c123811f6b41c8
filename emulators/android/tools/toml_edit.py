"""Changes one key of a TOML text, and keeps its comments and layout."""

import contextlib
import tomllib
from collections.abc import Callable
from typing import Any, cast

import tomlkit


def with_key(text: str, key: str, value: Any) -> str | None:
    """A value of None removes the key. None comes back if the text cannot be changed so."""
    # Beside dotted keys, tomlkit may write a table where it means something else.
    for new_table in (dict, tomlkit.inline_table):
        with contextlib.suppress(ValueError, AttributeError, TypeError, KeyError):
            document, meant = tomlkit.parse(text), tomllib.loads(text)
            _set(document, key, value, new_table)
            _set(meant, key, value, dict)
            changed = tomlkit.dumps(document)
            if _same(tomllib.loads(changed), meant, removes=value is None):
                return changed
    return None


def with_items(text: str, key: str, change: Callable[[list[Any]], None]) -> str | None:
    """`change` adds to a top-level list of tables, or deletes from it. None, if it cannot."""
    document, meant = tomlkit.parse(text), tomllib.loads(text)
    change(meant.setdefault(key, []))
    if key not in document or not meant[key]:
        return with_key(text, key, meant[key] or None)
    change(cast(list[Any], document[key]))
    changed = tomlkit.dumps(document)
    return changed if tomllib.loads(changed) == meant else None


def _set(table: Any, key: str, value: Any, new_table: Callable[[], Any]) -> None:
    first, *rest = key.split(".")
    if rest and first in table:
        _set(table[first], ".".join(rest), value, new_table)
    elif value is None:
        if first in table:
            del table[first]
    elif rest or isinstance(value, dict):
        inner = new_table()
        for name, own in {".".join(rest): value}.items() if rest else value.items():
            _set(inner, name, own, new_table)
        table[first] = inner
    else:
        table[first] = value


def _same(found: dict[str, Any], meant: dict[str, Any], *, removes: bool) -> bool:
    """A table of dotted keys goes with its last one."""
    return found == meant or (removes and _pruned(found) == _pruned(meant))


def _pruned(table: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _pruned(own) if isinstance(own, dict) else own for key, own in table.items()}
    return {key: own for key, own in inner.items() if own != {}}
