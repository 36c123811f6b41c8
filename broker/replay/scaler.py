"""Measures observations and rewards, and gives the scales that take their units out of them."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rollcast.broker.replay.returns import ReturnTracker, size_of
from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.rows import End
from rollcast.shared.data.scaling import IGNORED, LINEAR, Scale, scaled_arrays
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.data.statistics import Magnitude, Measurements, Moments, Range, Reservoir
from rollcast.shared.records import Array

_TAIL = 0.05  # the share of values, at either end, that may be glitches or sentinels
_FENCE = 10.0  # widths of the rest, beyond which such a value counts for no more
_FADE_SHARE = 0.2  # of all steps, for which a number must have varied to be seen in full
_REFRESH = 1.02  # scales are worked out again once the steps have grown by this factor
_LARGEST_REWARD = 20.0  # once scaled, however rare it is
_SMALLEST = 1e-30  # of a spread or a reward, so that float32 holds its inverse


class Scaler(Protocol):
    def measure(self, rows: Array, into: Measurements) -> None: ...

    def scales(self, found: Measurements) -> dict[str, Scale]: ...

    def include(self, episodes: Sequence[Array]) -> None:
        """Count these demonstrations beside whatever else is measured."""

    def reward_scale(self, found: Measurements) -> float | None: ...


def scaler_for(settings: CommonSettings, spec: PolicySpec) -> Scaler:
    kind = RobustScaler if settings.scaling == "measured" else FixedScaler
    scaler = kind(architecture_for(settings, spec))
    return ReturnScaler(scaler, settings.gamma) if settings.scales_by_returns else scaler


class RobustScaler:
    """No constant in it has units, so a shifted or scaled environment looks the same."""

    def __init__(self, architecture: Architecture) -> None:
        self._leaves, self._masks = architecture.spec.stored, architecture.spec.sets
        self._groupings = {
            name: own
            for name, own in scaled_arrays(architecture).items()
            if self._leaves[name].size
        }
        self._demonstrated = Measurements()
        self._cache: dict[str, tuple[int, Scale]] = {}  # with the count that it was made at

    def measure(self, rows: Array, into: Measurements) -> None:
        _measure_rewards(rows, into)
        # Nothing is ever computed from a terminal observation, which may well be wild.
        is_used = rows["end"] != End.TERMINATED.value
        for name, grouping in self._groupings.items():
            values = rows["observation"][name][is_used]
            if grouping == "entities":
                values = values[rows["observation"][self._masks[name]][is_used] != 0]
            if len(values):
                self._measure_array(name, values, into)

    def include(self, episodes: Sequence[Array]) -> None:
        self.measure(np.concatenate(episodes), self._demonstrated)

    def scales(self, found: Measurements) -> dict[str, Scale]:
        for name in self._groupings:
            sources = [each for each in (self._demonstrated, found) if name in each.ranges]
            count = sum(each.ranges[name].count for each in sources)
            if count > _REFRESH * self._cache.get(name, (0,))[0]:
                self._cache[name] = count, self._scale(name, sources)
        return {name: scale for name, (_, scale) in self._cache.items()}

    def reward_scale(self, found: Measurements) -> float | None:
        return _reward_scale(found.rewards.after(self._demonstrated.rewards))

    def _measure_array(self, name: str, values: Array, into: Measurements) -> None:
        by_channel = self._groupings[name] in ("image", "bytes")
        # Down a few long columns, NumPy is many times quicker if each is contiguous.
        is_tall = len(values) > values[0].size
        laid_out = np.asfortranarray(values) if is_tall else values
        low, high = laid_out.min(axis=0), laid_out.max(axis=0)
        if by_channel:
            lows, highs = np.split(self._extremes(name, np.stack([low, high])), 2, axis=1)
            low, high = lows[0], highs[1]
        seen = Range.between(low.ravel(), high.ravel(), len(values))
        into.ranges[name] = seen.after(into.ranges.get(name))

        def columns(some: Array) -> Array:
            return self._extremes(name, some) if by_channel else some.reshape(len(some), -1)

        sample = into.samples.get(name) or Reservoir.like(columns(values[:1]))
        into.samples[name] = sample.offered(values, columns)

    def _extremes(self, name: str, frames: Array) -> Array:
        """For each frame, the lowest value of each channel, and then the highest."""
        if self._groupings[name] == "bytes":
            channels = frames.reshape(len(frames), 1, -1)
        elif self._leaves[name].is_channels_last:
            channels = frames.reshape(len(frames), -1, frames.shape[-1]).swapaxes(1, 2).copy()
        else:
            channels = frames.reshape(len(frames), -1, math.prod(frames.shape[-2:]))
        return np.concatenate([channels.min(axis=2), channels.max(axis=2)], axis=1)

    def _scale(self, name: str, sources: list[Measurements]) -> Scale:
        seen = sources[-1].ranges[name].after(sources[0].ranges[name] if sources[1:] else None)
        sample = np.concatenate([each.samples[name].values for each in sources]).astype(np.float64)
        if self._groupings[name] not in ("image", "bytes"):
            centre, spread = _mean_and_spread(sample, seen)
        elif self._leaves[name].dtype == "uint8":
            is_full = seen.high - seen.low > 127  # and so its scale stops changing
            centre = np.where(is_full, 0, seen.low)
            spread = np.where(is_full, 255, seen.high - seen.low)
        else:
            centre, spread = _low_and_width(sample, seen)
        # The weights on a number that was constant are untrained, so it is let in gradually.
        gain = np.minimum(1, (1 - seen.steady / seen.count) / _FADE_SHARE)
        faded = np.divide(spread, gain, out=np.full_like(spread, IGNORED), where=gain > 0)
        return Scale(centre=centre, spread=faded.clip(_SMALLEST, IGNORED))


class FixedScaler:
    """For `algo.scaling = "fixed"`: the plain mean and standard deviation, with a floor."""

    def __init__(self, architecture: Architecture) -> None:
        self._names = [
            name for name in scaled_arrays(architecture) if architecture.spec.stored[name].size
        ]

    def measure(self, rows: Array, into: Measurements) -> None:
        _measure_rewards(rows, into)
        for name in self._names if len(rows) else ():
            values = rows["observation"][name].reshape(len(rows), -1).astype(np.float64)
            into.moments[name] = Moments.of(values).after(into.moments.get(name))

    def include(self, episodes: Sequence[Array]) -> None:
        """Only a run's own steps count."""

    def scales(self, found: Measurements) -> dict[str, Scale]:
        return {
            name: Scale(centre=own.mean, spread=np.sqrt(own.variance + 1e-8))
            for name, own in found.moments.items()
        }

    def reward_scale(self, found: Measurements) -> float | None:
        return _reward_scale(found.rewards)


class ReturnScaler:
    """Leaves observations to another scaler, and scales rewards so that returns are in range."""

    def __init__(self, scaler: Scaler, gamma: float) -> None:
        self._scaler, self._gamma = scaler, gamma
        self._tracker, self._demonstrated = ReturnTracker(gamma), Measurements()

    def measure(self, rows: Array, into: Measurements) -> None:
        self._scaler.measure(rows, into)
        self._tracker.measure(rows, into)

    def include(self, episodes: Sequence[Array]) -> None:
        self._scaler.include(episodes)
        for rows in episodes:
            ReturnTracker(self._gamma).measure(rows, self._demonstrated)

    def scales(self, found: Measurements) -> dict[str, Scale]:
        return self._scaler.scales(found)

    def reward_scale(self, found: Measurements) -> float | None:
        size = max(size_of(found.returns), size_of(self._demonstrated.returns))
        return 1 / max(size, _SMALLEST) if size else None


def _measure_rewards(rows: Array, into: Measurements) -> None:
    into.rewards = Magnitude.of(rows["reward"][rows["step"] > 0]).after(into.rewards)


def _reward_scale(rewards: Magnitude) -> float | None:
    """It gives them a root mean square of 1. While they are all 0, there is none."""
    if not rewards.largest:
        return None
    typical = math.sqrt(rewards.sum_of_squares / rewards.count)
    return 1 / max(typical, rewards.largest / _LARGEST_REWARD, _SMALLEST)


def _mean_and_spread(sample: Array, seen: Range) -> tuple[Array, Array]:
    """The standard deviation, but not blown up by a few wild values, nor tiny for a rare flag."""
    low, median, high = np.quantile(sample, [_TAIL, 0.5, 1 - _TAIL], axis=0, method="nearest")
    # How far from the median a value usually is when it is off it, which may be very seldom.
    deviations = np.sort(abs(sample - median), axis=0)
    middle = (len(sample) - 1 + np.count_nonzero(deviations == 0, axis=0)) // 2
    usual = np.take_along_axis(deviations, middle[None], axis=0)[0]
    usual = np.where(usual > 0, usual, np.maximum(seen.high - median, median - seen.low))
    fence = _FENCE * np.maximum(high - low, usual)
    offsets = (sample - median).clip(-fence, fence)
    return median + offsets.mean(axis=0), np.maximum(offsets.std(axis=0), usual / LINEAR)


def _low_and_width(extremes: Array, seen: Range) -> tuple[Array, Array]:
    """The range of each channel, unless a few frames go far beyond that of the rest."""
    lows, highs = np.split(extremes, 2, axis=1)
    low = np.quantile(lows, _TAIL, axis=0, method="nearest")
    width = np.quantile(highs, 1 - _TAIL, axis=0, method="nearest") - low
    has_glitch = (width > 0) & (seen.high - seen.low > _FENCE * width)
    return np.where(has_glitch, low, seen.low), np.where(has_glitch, width, seen.high - seen.low)
