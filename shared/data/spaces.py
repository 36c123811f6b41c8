"""Spaces as plain data, and the codec between an environment's values and named arrays."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rollcast.shared.protocol.codec import DTYPES
from rollcast.shared.records import Array, Record

Key = str | int
Path = tuple[Key, ...]

MAX_NUMBERS = 1 << 24  # in one observation
MAX_BOUND = 1e18  # beyond this, a bound only stands for infinity
MIN_IMAGE_SIDE = 36
MIN_GRID_SIDE = 5

Bound = Annotated[float, Field(ge=-MAX_BOUND, le=MAX_BOUND)]


class Leaf(Record):
    """A space of one array.

    `low` and `high` are flat and inclusive. A Box that is only observed has none, since nothing
    reads them and environments do not keep to them. Only an action can be `Hybrid`: the numbers of
    a Box, and then choices.
    """

    kind: Literal["Box", "Discrete", "MultiDiscrete", "MultiBinary", "Hybrid"]
    shape: tuple[Annotated[int, Field(ge=0)], ...] = Field(max_length=16)
    dtype: str
    low: tuple[Bound, ...] = ()
    high: tuple[Bound, ...] = ()
    flags: tuple[Annotated[int, Field(ge=0)], ...] = ()  # where an action of floats is whole
    choosers: Annotated[int, Field(ge=0)] = 0  # how many of a Hybrid's entries are choices
    is_picture: bool = False  # for a Box that is not of bytes, which might be a table instead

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
        if any(index >= self.size for index in self.flags):
            raise ValueError("a flag is beyond the shape")
        if not (0 < self.choosers < len(self.low) if self.kind == "Hybrid" else not self.choosers):
            raise ValueError("only a Hybrid has both numbers and choices")
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("Discrete", "MultiDiscrete")

    @property
    def numbers(self) -> int:
        """How many of an action's entries are a Box's numbers. They come before any choices."""
        return self.size - self.choosers if self.kind in ("Box", "Hybrid") else 0

    @property
    def choices(self) -> tuple[int, ...]:
        """For each of an action's other entries, how many values it can take."""
        bounds = zip(self.low[self.numbers :], self.high[self.numbers :], strict=True)
        return tuple(int(high - low) + 1 for low, high in bounds)

    @property
    def is_whole(self) -> Array:
        """For each number of an action, whether it is rounded to a whole one."""
        entries = np.arange(self.size)
        is_choice = entries >= self.numbers
        return np.isin(entries, self.flags) | is_choice | (DTYPES[self.dtype].kind != "f")

    @property
    def is_channels_last(self) -> bool:
        if len(self.shape) < 3:
            return False
        height, width, channels = self.shape[-3:]
        return channels < min(height, width) or MIN_GRID_SIDE <= height == width < MIN_IMAGE_SIDE

    @property
    def has_image_shape(self) -> bool:
        """Whether it is a Box that is large enough for the Nature CNN."""
        sides = self.shape[-3:-1] if self.is_channels_last else self.shape[-2:]
        is_box = self.kind == "Box" and self.size > 0
        return is_box and len(sides) == 2 and min(sides) >= MIN_IMAGE_SIDE

    @property
    def has_colours(self) -> bool:
        """Whether it is shaped as grey, RGB or RGBA pictures are, with an axis for that."""
        axis = -1 if self.is_channels_last else -3
        return self.has_image_shape and len(self.shape) > 2 and self.shape[axis] in (1, 3, 4)

    @property
    def is_image(self) -> bool:
        return self.has_image_shape and (self.dtype == "uint8" or self.is_picture)

    @property
    def is_grid(self) -> bool:
        """Whether it is a board of flags or codes, with channels, too small for an image."""
        is_whole = self.kind == "Box" and self.size > 0 and DTYPES[self.dtype].kind != "f"
        sides = self.shape[:2] if self.is_channels_last else self.shape[1:]
        return is_whole and len(self.shape) == 3 and MIN_GRID_SIDE <= min(sides) < MIN_IMAGE_SIDE

    @property
    def features(self) -> int:
        """Its width once categories are one-hot."""
        return int(sum(self.high) - sum(self.low)) + self.size if self.is_categorical else self.size

    @property
    def field(self) -> np.dtype:
        """This array as a field of a structured array."""
        return np.dtype((DTYPES[self.dtype], self.shape))


class Branch(Record):
    """A space made of others. An observed Dict's keys are sorted, so their order never matters."""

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


def without_pictures(space: Space) -> Space:
    """The same space, in which only bytes are images."""
    if isinstance(space, Leaf):
        return space.model_copy(update={"is_picture": False})
    parts = tuple((key, without_pictures(part)) for key, part in space.parts)
    return Branch(kind=space.kind, parts=parts)


def name_of(path: Path, root: str = "observation") -> str:
    """`observation`, or `observation['arm'][0]`: how the array would be reached in Python."""
    return root + "".join(f"[{key!r}]" for key in path)


def plain_name_of(path: Path, root: str = "observation") -> str:
    """`observation`, or `observation/arm/0`: its name in files that users read and write."""
    return "/".join([root, *map(str, path)])


class SpaceMismatch(ValueError):
    """Something that an environment gave and that cannot be stored, such as a byte of 0.8."""


class ArrayCodec:
    """Copies a space's arrays into its dtype, and refuses a value that would become another.

    A Box's bounds are not enforced. A float may be NaN or infinite, since it stays so.
    """

    def __init__(self, name: str, leaf: Leaf) -> None:
        self._name, self._leaf, self._dtype = name, leaf, DTYPES[leaf.dtype]
        self._limits = None
        if leaf.is_categorical:
            self._limits = np.reshape(leaf.low, leaf.shape), np.reshape(leaf.high, leaf.shape)
        elif leaf.kind == "MultiBinary":
            self._limits = np.array(0), np.array(1)

    def fill(self, column: Array, values: Array) -> None:
        """Both have an axis for the batch, and then the space's shape."""
        if values.dtype == self._dtype:
            column[...] = values
        elif values.dtype.kind not in "biuf":
            raise TypeError(f"got {values.dtype.name}, and not real numbers")
        elif self._dtype.kind == "f":
            try:
                with np.errstate(over="raise", under="ignore"):
                    column[...] = values
            except FloatingPointError:
                largest = float(np.finfo(self._dtype).max)
                self._refuse(values, np.isfinite(values) & (np.abs(values, dtype=float) > largest))
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                column[...] = values
            self._refuse(values, column != values)
        if self._limits:
            self._refuse(values, (column < self._limits[0]) | (column > self._limits[1]))

    def _refuse(self, values: Array, is_wrong: Array) -> None:
        if not np.count_nonzero(is_wrong):
            return
        entry, *index = np.argwhere(is_wrong)[0].tolist()
        low, high = (np.broadcast_to(each, self._leaf.shape)[*index] for each in self._range())
        numbers = "numbers" if self._dtype.kind == "f" else "whole numbers"
        raise SpaceMismatch(
            f"{self._name}{index or ''} is {values[entry, *index]!s}, which its space cannot "
            f"represent: {self._space_in_words()} holds {numbers} from {low:.10g} to {high:.10g}"
            f"{' there' if self._leaf.kind == 'MultiDiscrete' else ''}. "
            "Correct the value, or declare a space that holds it."
        )

    def _range(self) -> tuple[Any, Any]:
        if self._limits or self._dtype.kind == "b":
            return self._limits or (0, 1)
        extremes = np.finfo(self._dtype) if self._dtype.kind == "f" else np.iinfo(self._dtype)
        return float(extremes.min), float(extremes.max)

    def _space_in_words(self) -> str:
        leaf = self._leaf
        if leaf.kind == "Discrete":
            start = f", start={leaf.low[0]:.0f}" if leaf.low[0] else ""
            return f"Discrete({leaf.choices[0]}{start})"
        return f"a {leaf.kind} of {leaf.dtype} with shape {leaf.shape}"


class ObservationCodec:
    """Turns observations of any space into a structured array, one field per leaf, and back."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._paths = {name_of(path): path for path, _ in walk(space)}
        self.leaves = {name_of(path): leaf for path, leaf in walk(space)}
        self._arrays = {name: ArrayCodec(name, leaf) for name, leaf in self.leaves.items()}
        self.dtype = np.dtype([(name, leaf.field) for name, leaf in self.leaves.items()])

    def flatten(self, observation: Any, batch: int | None = None) -> Array:
        """Copy one observation, or a vector environment's `batch` of them, into a new array."""
        return self.fill(np.empty(batch or 1, self.dtype), observation)

    def fill(self, flat: Array, observation: Any) -> Array:
        """The same, into an array that may have other fields too."""
        for name, path in self._paths.items():
            try:
                value, column = part_at(observation, path), flat[name]
                self._arrays[name].fill(column, _shaped(np.asarray(value), column.shape))
            except SpaceMismatch:
                raise
            except (LookupError, TypeError, ValueError) as error:
                leaf = self.leaves[name]
                raise SpaceMismatch(
                    f"{name} does not fit the observation space, which has {leaf.dtype} of "
                    f"shape {leaf.shape} there ({type(error).__name__}: {error})"
                ) from None
        return flat

    def nest(self, flat: Mapping[str, Any]) -> Any:
        """Named arrays, in dicts and tuples as the space has them."""
        return nested(self._space, lambda path: flat[name_of(path)])

    def own(self, flat: Array) -> list[Any]:
        """Each entry of a structured array, as a new value of the environment's own form."""
        copies = {name: flat[name].copy() for name in self.leaves}
        if isinstance(self._space, Leaf):
            return list(copies[name_of(())])
        return [self.nest({name: own[i] for name, own in copies.items()}) for i in range(len(flat))]


def nested(space: Space, value_at: Callable[[Path], Any], path: Path = ()) -> Any:
    """A value for each array, in dicts and tuples as the space has them."""
    if isinstance(space, Leaf):
        return value_at(path)
    parts = {key: nested(part, value_at, (*path, key)) for key, part in space.parts}
    return parts if space.kind == "Dict" else tuple(parts.values())


def part_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def _shaped(value: Array, shape: tuple[int, ...]) -> Array:
    """Add or drop axes of length one, but never broadcast or transpose."""
    if value.dtype == object:
        raise TypeError("not an array of numbers")
    if value.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError(f"got shape {value.shape}")
    return value.reshape(shape)


def columns(flat: Array) -> dict[str, Array]:
    """The fields of a structured array, each as an array of its own."""
    return {name: flat[name].copy() for name in flat.dtype.names or ()}
