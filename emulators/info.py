"""Picks the numbers out of an `info`, whatever else it holds."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from rollcast.emulators import corrections
from rollcast.emulators.pool import NumericInfo
from rollcast.shared.data.rows import END_REASON, MAX_INFO_KEYS
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.protocol.league import OUTCOME
from rollcast.shared.records import MAX_NAME_LENGTH, printable

_MAX_DEPTH = 3
_OUTCOMES = {"win": 1, "won": 1, "draw": 0, "tie": 0, "loss": -1, "lose": -1, "lost": -1}


def numeric_info(info: object) -> NumericInfo:
    """Finite scalars, under dotted names where they are nested. The outcome may be a word.

    The reason for an ending is kept as a name, such as `end_reason.crash`.
    """
    outcome = info.get(OUTCOME) if isinstance(info, Mapping) else None
    if isinstance(outcome, str):
        outcome = _OUTCOMES.get(outcome.strip().lower())
    elif isinstance(outcome, bool | np.bool_):
        outcome = 1 if outcome else -1
    reason = info.get(END_REASON) if isinstance(info, Mapping) else None
    named = _numbers(1, (END_REASON, reason)) if isinstance(reason, str) and reason else ()
    others = (
        (name, value)
        for name, value in _numbers(info, ())
        if name != OUTCOME and name.partition(".")[0] != corrections.KEY
    )
    return dict(islice(chain(_numbers(outcome, (OUTCOME,)), named, others), MAX_INFO_KEYS))


def require_outcome(info: object, name: str) -> None:
    """Where wins are counted, one that cannot be read would pass for a draw."""
    outcome = info.get(OUTCOME) if isinstance(info, Mapping) else None
    if outcome is not None and OUTCOME not in numeric_info({OUTCOME: outcome}):
        raise SpaceMismatch(
            f'{name}.{OUTCOME} should be "win", "draw", "loss", a boolean or a number, '
            f"not {outcome!r:.60}. If it says something else, rename that key, as a wrapper can"
        )


def _numbers(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, float]]:
    if isinstance(value, Mapping) and len(path) < _MAX_DEPTH:
        for key, inner in value.items():
            if isinstance(key, str | int):
                yield from _numbers(inner, (*path, str(key)))
    elif isinstance(value, int | float | np.generic | np.ndarray):
        array = np.asarray(value)
        name = printable(".".join(path), MAX_NAME_LENGTH)
        if name and array.size == 1 and array.dtype.kind in "biuf" and math.isfinite(array.item()):
            yield name, float(array.item())


def info_at(infos: object, slot: int) -> object:
    """One environment's share of a vector's `info`, where `_key` says which of them have `key`."""
    if isinstance(infos, list | tuple):
        return infos[slot]
    if not isinstance(infos, Mapping):
        return {}
    info: dict[Any, object] = {}
    for key, values in infos.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in infos
        mask = infos.get(f"_{key}")
        if is_mask or (isinstance(mask, np.ndarray) and not mask[slot]):
            continue
        if isinstance(values, Mapping):
            info[key] = info_at(values, slot)
        elif isinstance(values, np.ndarray) and values.ndim and slot < len(values):
            info[key] = values[slot]
    return info


def end_reason_in(info: Mapping[str, float]) -> str | None:
    """The word that `numeric_info` has kept as a name."""
    prefix = f"{END_REASON}."
    return next((name.removeprefix(prefix) for name in info if name.startswith(prefix)), None)
