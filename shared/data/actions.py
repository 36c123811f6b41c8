"""An action's three forms: the environment's own, the one array that is stored, and a network's."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rollcast.shared.data.spaces import (
    Branch,
    Leaf,
    Path,
    Space,
    SpaceMismatch,
    name_of,
    nested,
    part_at,
    walk,
)
from rollcast.shared.records import Array

_EXACT_IN_FLOAT32 = 1 << 24


def _in_stored_order(space: Space) -> list[tuple[Path, Leaf]]:
    return sorted(walk(space), key=lambda found: found[1].kind != "Box")


def flattened(tree: Branch) -> Leaf:
    """The one array that holds a Dict or Tuple action: its numbers, and then its choices."""
    leaves = [leaf for _, leaf in _in_stored_order(tree)]
    low = tuple(bound for leaf in leaves for bound in leaf.low)
    high = tuple(bound for leaf in leaves for bound in leaf.high)
    size, numbers = len(low), sum(leaf.numbers for leaf in leaves)
    if not numbers:
        if size == 1:
            return Leaf(kind="Discrete", shape=(), dtype="int64", low=low, high=high)
        return Leaf(kind="MultiDiscrete", shape=(size,), dtype="int64", low=low, high=high)
    is_whole = np.concatenate([leaf.is_whole for leaf in leaves])
    is_large = (np.abs([low, high])[:, is_whole] > _EXACT_IN_FLOAT32).any()
    is_wide = is_large or any(leaf.dtype == "float64" for leaf in leaves)
    return Leaf(
        kind="Box" if numbers == size else "Hybrid",
        shape=(size,),
        dtype="float64" if is_wide else "float32",
        low=low,
        high=high,
        flags=tuple(np.flatnonzero(is_whole[:numbers]).tolist()),
        choosers=size - numbers,
    )


class ActionLayout:
    """Maps between stored actions and the environment's own dicts and tuples of arrays."""

    def __init__(self, stored: Leaf, tree: Branch | None) -> None:
        self._stored = stored
        self.space = tree or stored
        self.leaves = dict(walk(self.space))
        self.columns: dict[Path, slice] = {}
        start = 0
        for path, leaf in _in_stored_order(self.space):
            self.columns[path] = slice(start, start := start + leaf.size)

    def split(self, actions: Array) -> dict[Path, Array]:
        """Each array of the environment's space, as a copy. Any leading axes are kept."""
        batch = actions.shape[: actions.ndim - len(self._stored.shape)]
        flat = actions.reshape(*batch, self._stored.size)
        return {
            path: flat[..., self.columns[path]].astype(leaf.dtype).reshape((*batch, *leaf.shape))
            for path, leaf in self.leaves.items()
        }

    def joined(self, arrays: Mapping[Path, Array], count: int) -> Array:
        """The inverse of `split`, for that many actions."""
        flat = np.empty((count, self._stored.size), self._stored.dtype)
        for path, columns in self.columns.items():
            flat[:, columns] = arrays[path].reshape(flat[:, columns].shape)
        return flat.reshape(count, *self._stored.shape)

    def stored(self, action: Any) -> Array:
        """The inverse of `own`. Numbers are clipped to their bounds, as most environments would."""
        arrays = {path: _checked(action, path, leaf) for path, leaf in self.leaves.items()}
        return np.asarray(self.joined(arrays, 1)[0])

    def nest(self, actions: Array) -> Any:
        """A batch, as a vector environment takes it."""
        return nested(self.space, self.split(actions).__getitem__)

    def own(self, action: Array) -> Any:
        """One action, as a new value of the space's own type."""
        if isinstance(self.space, Leaf):
            return _own(self.space, np.array(action))
        arrays = self.split(np.asarray(action))
        return nested(self.space, lambda path: _own(self.leaves[path], arrays[path]))


def _checked(action: Any, path: Path, space: Leaf) -> Array:
    with contextlib.suppress(LookupError, TypeError, ValueError):
        given = np.asarray(part_at(action, path), np.float64).reshape(space.size)
        allowed = given.clip(space.low, space.high)
        allowed = np.where(space.is_whole, allowed.round(), allowed)
        if np.isfinite(given).all() and (space.kind == "Box" or (allowed == given).all()):
            return allowed
    part = f"{name_of(path, 'action')} is a " if path else ""
    raise SpaceMismatch(
        f"is not in the action space: {part}{space.kind} of shape {space.shape}, "
        f"from {min(space.low):g} to {max(space.high):g}."
    )


def _own(leaf: Leaf, array: Array) -> Any:
    return array[()] if leaf.kind == "Discrete" else array


class ActionCodec:
    """Maps between stored actions and the flat ones that networks work with.

    There, a Box's numbers are in [-1, 1], and a choice is an index from 0.
    """

    def __init__(self, space: Leaf) -> None:
        self._space = space
        self.size, self.numbers, self.choices = space.size, space.numbers, space.choices
        self._low, self._high = np.array(space.low), np.array(space.high)
        is_number = np.arange(self.size) < self.numbers
        self.centre = np.where(is_number, (self._high + self._low) / 2, self._low)
        self.radius = np.where(is_number, (self._high - self._low) / 2, 1)
        self._is_whole = space.is_whole

    @property
    def half_bins(self) -> Array:
        """For each number of a Box, how far off a flat action may be and still round to it.

        It is 0 where nothing is rounded, and over the whole range where there is only one value.
        """
        is_free = self.radius > 0
        bins = np.where(is_free, self._is_whole / (2 * np.where(is_free, self.radius, 1)), 2.0)
        return bins[: self.numbers]

    def uniform(self, random: np.random.Generator, count: int) -> tuple[Array, float]:
        """Random actions, and the log-probability that each had."""
        numbers = random.uniform(-1, 1, (count, self.numbers))
        choices = random.integers(self.choices or 1, size=(count, len(self.choices)))
        log_pi = -self.numbers * math.log(2) - float(np.log(self.choices).sum())
        return self.from_network(np.concatenate([numbers, choices], axis=1)), log_pi

    def from_network(self, unit: Array) -> Array:
        """Actions that are always inside the space, with its shape and dtype."""
        if not self.numbers and unit.dtype.kind == "i":  # choices, with nothing to scale or round
            actions = self.centre + unit
        else:
            # Infinity times the radius of a number that has only one value would be NaN.
            unit = np.where(np.isnan(unit) | (self.radius == 0), 0, unit)
            actions = self.centre + self.radius * unit
            actions = np.where(self._is_whole, np.rint(actions), actions)
        actions = actions.clip(self._low, self._high).astype(self._space.dtype)
        shaped: Array = actions.reshape((*unit.shape[:-1], *self._space.shape))
        return shaped

    def to_network(self, actions: Array) -> Array:
        batch = actions.shape[: actions.ndim - len(self._space.shape)]
        offset: Array = actions.reshape(*batch, self.size).clip(self._low, self._high) - self.centre
        if not self.numbers:
            return offset.astype(np.int64)
        return (offset / np.where(self.radius > 0, self.radius, 1)).astype(np.float32)

    def features(self, actions: Array) -> Array:
        """As an input to a network: its numbers in [-1, 1], and then each choice one-hot."""
        numbers, choices = np.split(self.to_network(actions), [self.numbers], axis=-1)
        one_hots = (choices[..., [i]] == np.arange(count) for i, count in enumerate(self.choices))
        return np.concatenate([numbers, *one_hots], axis=-1, dtype=np.float32)
