"""Measures observations and rewards, and gives the scales that take their units out of them."""

import math
from collections.abc import Sequence

import numpy as np

from rollcast.broker.replay.moments import Magnitude, Moments, Range
from rollcast.shared.artefact import Blueprint
from rollcast.shared.records import Array, Record
from rollcast.shared.rows import End
from rollcast.shared.scaling import CLIP, IGNORED, Scale, scaled_arrays

_FARTHEST = 5.0  # spreads from the mean, so that a rare flag or code is neither huge nor clipped
_FADE_SHARE = 0.2  # of all steps, for which a number must have varied to be seen in full
_LARGEST_REWARD = 20.0  # once scaled, however rare it is
_SMALLEST = 1e-30  # of a spread or a reward, so that float32 holds its inverse


class Measurements(Record):
    """Of one policy's steps. Observations' are by array."""

    moments: dict[str, Moments] = {}
    ranges: dict[str, Range] = {}
    rewards: Magnitude = Magnitude()

    def after(self, earlier: "Measurements") -> "Measurements":
        moments = {name: own.after(earlier.moments.get(name)) for name, own in self.moments.items()}
        ranges = {name: own.after(earlier.ranges.get(name)) for name, own in self.ranges.items()}
        return Measurements(
            moments=earlier.moments | moments,
            ranges=earlier.ranges | ranges,
            rewards=self.rewards.after(earlier.rewards),
        )

    @property
    def reward_scale(self) -> float | None:
        """It gives rewards a root mean square of 1. While they are all 0, there is none."""
        if not self.rewards.largest:
            return None
        typical = math.sqrt(self.rewards.sum_of_squares / self.rewards.count)
        return 1 / max(typical, self.rewards.largest / _LARGEST_REWARD, _SMALLEST)


class Scaler:
    """No constant in it has units, so a shifted or scaled environment looks the same."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._leaves, self._masks = blueprint.spec.stored, blueprint.spec.sets
        self._groupings = {
            name: own for name, own in scaled_arrays(blueprint).items() if self._leaves[name].size
        }

    def measure(self, rows: Array, into: Measurements) -> None:
        into.rewards = Magnitude.of(rows["reward"][rows["step"] > 0]).after(into.rewards)
        # Nothing is ever computed from a terminal observation, which may well be wild.
        is_used = rows["end"] != End.TERMINATED.value
        for name in self._groupings if is_used.any() else ():
            self._measure_array(name, rows["observation"], is_used, into)

    def measured(self, episodes: Sequence[Array]) -> Measurements:
        """All at once, since the order of demonstrations means nothing."""
        found = Measurements()
        self.measure(np.concatenate(episodes), found)
        return found

    def scales(self, found: Measurements) -> dict[str, Scale]:
        return {name: self._scale(name, found) for name in self._groupings if name in found.ranges}

    def _measure_array(
        self, name: str, observations: Array, is_used: Array, into: Measurements
    ) -> None:
        values, grouping = observations[name][is_used], self._groupings[name]
        if grouping == "entities":
            values = values[observations[self._masks[name]][is_used] != 0]
        if not len(values):
            return
        if grouping in ("image", "bytes"):
            low = self._by_channel(name, values.min(axis=0)).min(axis=1)
            high = self._by_channel(name, values.max(axis=0)).max(axis=1)
        else:
            values = values.reshape(len(values), -1).astype(np.float64)
            if name in into.ranges:
                values = _without_glitches(values, into.moments[name], into.ranges[name])
            into.moments[name] = Moments.of(values).after(into.moments.get(name))
            low, high = values.min(axis=0), values.max(axis=0)
        into.ranges[name] = Range.between(low, high, len(values)).after(into.ranges.get(name))

    def _by_channel(self, name: str, frame: Array) -> Array:
        if self._groupings[name] == "bytes":
            return frame.reshape(1, -1)
        if self._leaves[name].is_channels_last:
            return frame.reshape(-1, frame.shape[-1]).T
        return frame.reshape(-1, math.prod(frame.shape[-2:]))

    def _scale(self, name: str, found: Measurements) -> Scale:
        seen = found.ranges[name]
        if name in found.moments:
            centre, spread = found.moments[name].mean, _spread(found.moments[name], seen)
        else:
            centre, spread = seen.low, seen.high - seen.low
            if self._leaves[name].dtype == "uint8":  # a picture's scale then stops changing
                is_picture = spread > 127
                centre, spread = np.where(is_picture, 0, centre), np.where(is_picture, 255, spread)
        # The weights on a number that was constant are untrained, so it is let in gradually.
        gain = np.minimum(1, (1 - seen.steady / seen.count) / _FADE_SHARE)
        faded = np.divide(spread, gain, out=np.full_like(spread, IGNORED), where=gain > 0)
        return Scale(centre=centre, spread=faded.clip(_SMALLEST, IGNORED))


class FixedScaler(Scaler):
    """For `algo.scaling = "fixed"`: the plain mean and standard deviation, with a floor."""

    def _measure_array(
        self, name: str, observations: Array, is_used: Array, into: Measurements
    ) -> None:
        values = observations[name].reshape(len(observations), -1).astype(np.float64)
        into.moments[name] = Moments.of(values).after(into.moments.get(name))

    def scales(self, found: Measurements) -> dict[str, Scale]:
        return {
            name: Scale(centre=own.mean, spread=np.sqrt(own.variance + 1e-8))
            for name, own in found.moments.items()
        }


def scaler_for(blueprint: Blueprint) -> Scaler:
    return (Scaler if blueprint.scaling == "measured" else FixedScaler)(blueprint)


def _spread(moments: Moments, seen: Range) -> Array:
    farthest = np.maximum(seen.high - moments.mean, moments.mean - seen.low)
    spread: Array = np.maximum(np.sqrt(moments.variance), farthest / _FARTHEST)
    return spread


def _without_glitches(values: Array, moments: Moments, seen: Range) -> Array:
    """As a network sees them. One wild value then doubles a spread at most, and many widen it."""
    reach = np.where(seen.low < seen.high, CLIP * _spread(moments, seen), np.inf)
    kept: Array = np.minimum(np.maximum(values, moments.mean - reach), moments.mean + reach)
    return kept
