"""Running statistics of an array's columns. Each takes in a batch at a time."""

from collections.abc import Callable
from typing import Self

import numpy as np

from rollcast.shared.records import Array, Count, FiniteArray, Record

_SAMPLE_ROWS = (64, 1024)  # the fewest and the most
_SAMPLE_NUMBERS = 1 << 20  # since each segment of the log holds a copy


class Moments(Record):
    count: Count
    mean: FiniteArray
    variance: FiniteArray

    @classmethod
    def of(cls, values: Array) -> Self:
        mean = values.sum(axis=0) / len(values)
        variance = np.square(values - mean).sum(axis=0) / len(values)
        return cls(count=len(values), mean=mean, variance=variance)

    def after(self, earlier: "Moments | None") -> "Moments":
        """By the pairwise formula of Chan and others."""
        if earlier is None:
            return self
        count = earlier.count + self.count
        share, shift = self.count / count, self.mean - earlier.mean
        return Moments(
            count=count,
            mean=earlier.mean + share * shift,
            variance=(1 - share) * (earlier.variance + share * shift**2) + share * self.variance,
        )


class Range(Record):
    count: Count
    low: FiniteArray
    high: FiniteArray
    steady: FiniteArray  # how many values came before the batch in which a column first varied

    @classmethod
    def between(cls, low: Array, high: Array, count: int) -> Self:
        low, high = low.astype(np.float64), high.astype(np.float64)
        return cls(count=count, low=low, high=high, steady=np.where(low < high, 0, count))

    def after(self, earlier: "Range | None") -> "Range":
        if earlier is None:
            return self
        low, high = np.minimum(earlier.low, self.low), np.maximum(earlier.high, self.high)
        count = earlier.count + self.count
        return Range(
            count=count, low=low, high=high, steady=np.where(low < high, earlier.steady, count)
        )


class Reservoir(Record):
    """An even sample of all the rows so far (Vitter's algorithm R), the same on every replay."""

    count: Count
    values: FiniteArray

    @classmethod
    def like(cls, rows: Array) -> Self:
        return cls(count=0, values=rows[:0])

    def offered(self, batch: Array, as_rows: Callable[[Array], Array]) -> "Reservoir":
        """`as_rows` is called only for the few entries that are kept."""
        fewest, most = _SAMPLE_ROWS
        size = min(max(_SAMPLE_NUMBERS // self.values.shape[1], fewest), most)
        numbers = np.arange(self.count, count := self.count + len(batch))
        # Each row has its own draw, however the rows are cut into batches.
        random = np.random.Generator(np.random.PCG64(0).advance(self.count))
        draws = random.random(len(batch)) * (numbers + 1)
        indices = np.where(numbers < size, numbers, draws.astype(int))
        values = self.values
        if (is_kept := indices < size).any():
            room = np.empty((min(count, size) - len(values), values.shape[1]), values.dtype)
            values = np.concatenate([values, room])
            values[indices[is_kept]] = as_rows(batch[is_kept])
        return self.model_copy(update={"count": count, "values": values})


class Magnitude(Record):
    """How far from 0 some numbers are."""

    count: Count = 0
    sum_of_squares: float = 0.0
    largest: float = 0.0

    @classmethod
    def of(cls, values: Array) -> Self:
        sizes = np.abs(values, dtype=np.float64)
        return cls(
            count=len(sizes), sum_of_squares=float(sizes @ sizes), largest=sizes.max(initial=0)
        )

    def after(self, earlier: "Magnitude") -> "Magnitude":
        return Magnitude(
            count=earlier.count + self.count,
            sum_of_squares=earlier.sum_of_squares + self.sum_of_squares,
            largest=max(earlier.largest, self.largest),
        )


class Returns(Record):
    """Of the discounted sums of each episode's rewards so far."""

    moments: Moments
    largest: float

    def after(self, earlier: "Returns | None") -> "Returns":
        if earlier is None:
            return self
        moments = self.moments.after(earlier.moments)
        return Returns(moments=moments, largest=max(earlier.largest, self.largest))


class Measurements(Record):
    """Of one policy's steps. Observations' are by array."""

    ranges: dict[str, Range] = {}
    samples: dict[str, Reservoir] = {}
    moments: dict[str, Moments] = {}  # in place of those two, under fixed scaling
    rewards: Magnitude = Magnitude()
    returns: Returns | None = None  # only for an algorithm that scales by them
