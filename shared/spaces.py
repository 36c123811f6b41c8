"""Spaces as plain data, and the codec between an environment's values and named arrays."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rollcast.shared.codec import DTYPES
from rollcast.shared.records import Array, Record

Arrays = Mapping[str, Array]
Key = str | int
Path = tuple[Key, ...]

MAX_NUMBERS = 1 << 24  # in one observation
MAX_BOUND = 1e18  # beyond this, a bound only stands for infinity

Bound = Annotated[float, Field(ge=-MAX_BOUND, le=MAX_BOUND)]


class Leaf(Record):
    """A space of one array.

    `low` and `high` are flat and inclusive. A Box that is only observed has none, since nothing
    reads them and environments do not keep to them.
    """

    kind: Literal["Box", "Discrete", "MultiDiscrete", "MultiBinary"]
    shape: tuple[Annotated[int, Field(ge=0)], ...] = Field(max_length=16)
    dtype: str
    low: tuple[Bound, ...] = ()
    high: tuple[Bound, ...] = ()

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.dtype not in DTYPES:
            raise ValueError(f"the dtype must be one of {', '.join(DTYPES)}")
        if math.prod(max(1, length) for length in self.shape) > MAX_NUMBERS:
            raise ValueError(f"an array may hold at most {MAX_NUMBERS} numbers")
        sizes = (self.size,) if self.is_categorical else (0, self.size)
        if len(self.low) != len(self.high) or len(self.low) not in sizes:
            raise ValueError("the bounds do not match the shape")
        if any(low > high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("a lower bound is above its upper bound")
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("Discrete", "MultiDiscrete")

    @property
    def features(self) -> int:
        """Its width once categories are one-hot."""
        return int(sum(self.high) - sum(self.low)) + self.size if self.is_categorical else self.size

    @property
    def field(self) -> np.dtype:
        """This array as a field of a structured array."""
        return np.dtype((DTYPES[self.dtype], self.shape))


class Branch(Record):
    """A space made of others. A Dict's keys are sorted, so their order never matters."""

    kind: Literal["Dict", "Tuple"]
    parts: tuple[tuple[Key, "Leaf | Branch"], ...] = Field(min_length=1)


Space = Leaf | Branch


def walk(space: Space, path: Path = ()) -> Iterator[tuple[Path, Leaf]]:
    """Each array of a space, with the keys that lead to it."""
    if isinstance(space, Leaf):
        yield path, space
    else:
        for key, part in space.parts:
            yield from walk(part, (*path, key))


def name_of(path: Path) -> str:
    """`observation`, or `observation['arm'][0]`: how the array would be reached in Python."""
    return "observation" + "".join(f"[{key!r}]" for key in path)


class Misfit(ValueError):
    """An observation that does not belong to its space."""


class ObservationCodec:
    """Turns observations of any space into a structured array, one field per leaf, and back."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._paths = {name_of(path): path for path, _ in walk(space)}
        self.leaves = {name_of(path): leaf for path, leaf in walk(space)}
        self.dtype = np.dtype([(name, leaf.field) for name, leaf in self.leaves.items()])

    def flatten(self, observation: Any, batch: int | None = None) -> Array:
        """Copy one observation, or a vector environment's `batch` of them, into a new array."""
        flat = np.empty(batch or 1, self.dtype)
        for name, path in self._paths.items():
            value = observation
            try:
                for key in path:
                    value = value[key]
                column = flat[name]
                with np.errstate(over="ignore"):
                    column[...] = _shaped(np.asarray(value), column.shape)
            except (LookupError, TypeError, ValueError) as error:
                leaf = self.leaves[name]
                raise Misfit(
                    f"{name} does not fit the observation space, which has {leaf.dtype} of "
                    f"shape {leaf.shape} there ({type(error).__name__}: {error})"
                ) from None
        return flat

    def nest(self, flat: Arrays) -> Any:
        """Named arrays, in dicts and tuples as the space has them."""
        return _nested(self._space, (), flat)


def _nested(space: Space, path: Path, flat: Arrays) -> Any:
    if isinstance(space, Leaf):
        return flat[name_of(path)]
    parts = {key: _nested(part, (*path, key), flat) for key, part in space.parts}
    return parts if space.kind == "Dict" else tuple(parts.values())


def _shaped(value: Array, shape: tuple[int, ...]) -> Array:
    """Forgive axes of length one, but never broadcast or transpose."""
    if value.dtype == object:
        raise TypeError("not an array of numbers")
    if value.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError(f"got shape {value.shape}")
    return value.reshape(shape)


def columns(flat: Array) -> dict[str, Array]:
    """The fields of a structured array, each as an array of its own."""
    return {name: flat[name].copy() for name in flat.dtype.names or ()}


class ActionCodec:
    """Maps between a Box's actions and the flat [-1, 1] in which networks and noise work."""

    def __init__(self, space: Leaf) -> None:
        self._space = space
        self._low, self._high = np.array(space.low), np.array(space.high)
        self._centre = (self._high + self._low) / 2
        self._radius = (self._high - self._low) / 2
        self.size = space.size

    def from_unit(self, unit: Array) -> Array:
        """Actions that are always inside the space, with its shape and dtype."""
        actions = self._centre + self._radius * np.where(np.isnan(unit), 0, unit.clip(-1, 1))
        if DTYPES[self._space.dtype].kind != "f":
            actions = np.rint(actions)
        actions = actions.clip(self._low, self._high).astype(self._space.dtype)
        shaped: Array = actions.reshape(*unit.shape[:-1], *self._space.shape)
        return shaped

    def to_unit(self, actions: Array) -> Array:
        batch = actions.shape[: actions.ndim - len(self._space.shape)]
        offset = actions.reshape(*batch, self.size) - self._centre
        unit: Array = (offset / np.where(self._radius > 0, self._radius, 1)).astype(np.float32)
        return unit
