"""Action masks: which of its choices an agent may make now.

A mask has a flag for each choice of each of the action's entries in turn.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.spaces import Path, SpaceMismatch, name_of, part_at, walk
from rollcast.shared.data.spec import MASK, PolicySpec
from rollcast.shared.records import Array

TURN_OFF = "If it is no mask of legal actions, set env.action_masks = false."


def choice_table(choices: tuple[int, ...]) -> tuple[Array, Array]:
    """For [entry, choice]: the index of its flag, and whether that entry has so many choices."""
    counts = np.array(choices, np.int64)[:, None]
    choice, starts = np.arange(max(choices, default=0)), counts.cumsum(axis=0) - counts
    return (starts + choice) * (choice < counts), choice < counts


def observed_masks(spec: PolicySpec) -> tuple[str, ...]:
    """The observation's arrays that make up its `action_mask`, in the order of the choices."""
    leaves = dict(walk(spec.observation))
    roots = sorted((path[: path.index(MASK) + 1] for path in leaves if MASK in path), key=len)
    if not (roots and spec.action.choices):
        return ()
    root = roots[0]
    is_nested = spec.action_tree and root not in leaves
    prefixes = [(*root, *path) for path in (_choosing(spec) if is_nested else [()])]
    paths = [path for prefix in prefixes for path in leaves if path[: len(prefix)] == prefix]
    if (size := sum(leaves[path].size for path in paths)) != sum(spec.action.choices):
        raise SpaceMismatch(_of_size(name_of(root), size, spec))
    return tuple(map(name_of, paths))


def _choosing(spec: PolicySpec) -> dict[Path, int]:
    """Each array of the action that holds choices, and how many."""
    leaves = spec.action_layout.leaves.items()
    return {path: sum(leaf.choices) for path, leaf in leaves if leaf.choices}


def _of_size(name: str, size: int, spec: PolicySpec) -> str:
    return (
        f"{name} has {size} flags, and the action has {sum(spec.action.choices)} choices in all. "
        f"Give each choice a flag. {TURN_OFF}"
    )


class Masks:
    """Reads and writes the masks of structured observations. Without any, all is legal."""

    def __init__(self, spec: PolicySpec) -> None:
        self._spec, self._names = spec, spec.action_mask
        self._sizes = [(name, spec.stored[name].size) for name in self._names]
        self._codec = ActionCodec(spec.action)
        self._index, self._exists = choice_table(spec.action.choices if self._names else ())

    def fill(self, flat: Array, mask: Any) -> None:
        """Stores a mask that came beside one observation, flat or nested. None allows all."""
        flat[MASK] = True if mask is None else self._checked(mask)

    def is_same(self, flat: Array, mask: Any) -> bool:
        """Whether one observation has this mask."""
        return bool((self._flags(flat) == self._checked(mask)).all())

    def require_a_choice(self, observations: Array) -> None:
        """For observations that will be acted on."""
        if not self._names:
            return
        flags = self._flags(observations)
        _require_flags(flags[~np.isnan(flags)])  # NaN drops the step, as in any observation
        if not self._table(flags).any(axis=2).all():
            what = "an action" if len(self._index) == 1 else "a choice for each part of the action"
            raise SpaceMismatch(
                f"{MASK} is all zero in mid-episode, where it must allow {what}. "
                "End the episode there, or allow an action that passes."
            )

    def allows(self, observations: Array, actions: Array) -> Array:
        """For each action, whether it is legal."""
        if not self._names:
            return np.ones(len(actions), bool)
        return np.asarray(self._are_legal(self._legal(observations), actions).all(axis=1))

    def redrawn(self, observations: Array, actions: Array, random: np.random.Generator) -> Array:
        """Each illegal choice becomes a legal one at random, so an even draw stays even."""
        if not self._names:
            return actions
        legal, unit = self._legal(observations), self._codec.to_network(actions)
        drawn = (legal * (1 + random.random(legal.shape))).argmax(axis=2)
        chosen = unit[:, self._codec.numbers :]
        chosen[...] = np.where(self._are_legal(legal, actions), chosen, drawn)
        return self._codec.from_network(unit)

    def log_share(self, observations: Array) -> Array | float:
        """The log of the share of all actions that is legal."""
        if not self._names:
            return 0.0
        shares = self._legal(observations).sum(axis=2) / self._exists.sum(axis=1)
        total: Array = np.log(shares).sum(axis=1)
        return total

    def _legal(self, observations: Array) -> Array:
        legal = self._table(self._flags(observations))
        return np.where(legal.any(axis=2, keepdims=True), legal, self._exists)

    def _are_legal(self, legal: Array, actions: Array) -> Array:
        chosen = self._codec.to_network(actions)[:, self._codec.numbers :].astype(np.int64)
        return np.take_along_axis(legal, chosen[:, :, None], axis=2)[:, :, 0]

    def _flags(self, observations: Array) -> Array:
        return np.concatenate([observations[name].reshape(-1, n) for name, n in self._sizes], 1)

    def _table(self, flags: Array) -> Array:
        table: Array = (flags != 0)[:, self._index] & self._exists
        return table

    def _checked(self, mask: Any) -> Array:
        try:
            flags = self._flat(mask)
        except (LookupError, TypeError, ValueError):
            raise SpaceMismatch(f"{MASK} is {mask!r:.80}, not flags. {TURN_OFF}") from None
        if flags.size != np.count_nonzero(self._exists):
            raise SpaceMismatch(_of_size(MASK, flags.size, self._spec))
        _require_flags(flags)
        return flags

    def _flat(self, mask: Any) -> Array:
        is_nested = isinstance(mask, Mapping) or (
            self._spec.action_tree and isinstance(mask, tuple) and not np.isscalar(mask[0])
        )
        if not is_nested:
            return _concatenated(mask)
        parts = ((part_at(mask, path), size) for path, size in _choosing(self._spec).items())
        return np.concatenate([np.ones(n) if m is None else _concatenated(m) for m, n in parts])


def _concatenated(mask: Any) -> Array:
    """A MultiDiscrete's may be a tuple of arrays of different lengths."""
    if isinstance(mask, tuple | list) and not np.isscalar(mask[0]):
        return np.concatenate([_concatenated(each) for each in mask])
    return np.asarray(mask, np.float64).ravel()


def _require_flags(flags: Array) -> None:
    if (odd := flags[(flags != 0) & (flags != 1)]).size:
        raise SpaceMismatch(
            f"{MASK} holds {odd[0]:g}. It should be 1 for a legal action, and else 0. {TURN_OFF}"
        )
