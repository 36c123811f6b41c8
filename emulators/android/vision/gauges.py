"""Reads how full a bar or a dial is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Literal

import cv2
import numpy as np

from rollcast.emulators.android.vision.digits.foreground import Hsv, within
from rollcast.shared.records import Array

_VIVID = 100  # the least saturation, and the least value
# Quarter turns anticlockwise that make a bar fill to the right.
_TURNS = {"right": 0, "down": 1, "left": 2, "up": 3}
_DISTINCT = 60  # the distance in RGB between two colours that are not shades of one
_BLEED = 60  # of saturation
_SLIVER = 0.05  # of a bar
_STEP_REACH = 3  # columns, over which video blurs an edge

# The part of a dial's radius that is searched: clear of the hub, and of what is on the rim.
_RADII = np.linspace(0.25, 0.7, 16)
_DEGREES_A_RAY = 2
# How far past each end of its sweep a needle is looked for, and half the widest needle, in rays.
_OVERSHOOT, _HALF_NEEDLE = 20, 10


@dataclass(frozen=True)
class Level:
    value: float
    confidence: float


_UNREAD = Level(0.0, 0.0)


Direction = Literal["right", "left", "up", "down"]


class BarReader:
    """Reads crops of a bar's inside. With no `colours`, the fill is whatever is vivid.

    What shows through the empty part may be vivid too. The fill is then the colour that the bar
    starts with. The other is remembered: a bar that is all of that colour may be full or empty.
    """

    def __init__(self, fills: Direction, colours: Sequence[tuple[Hsv, Hsv]] = ()) -> None:
        self._turns, self._colours = _TURNS[fills], colours
        self._backdrop: Array | None = None

    def read(self, crop: Array) -> Level:
        if not crop.size:
            return _UNREAD
        bar = np.ascontiguousarray(np.rot90(crop, self._turns))
        hsv = cv2.cvtColor(bar, cv2.COLOR_RGB2HSV)
        masks = (within(hsv, colour) for colour in self._colours or [_vivid_in(hsv)])
        is_filled, is_seen = reduce(np.bitwise_or, masks) > 0, ~_text_in(hsv)
        level = _level_of(is_filled, is_seen)
        columns = np.flatnonzero(_shares(is_filled, is_seen) > 0.5)
        if self._colours or len(columns) < 2:
            return level

        ends = max(bar.shape[1] // 100, 1)
        pixels, is_vivid = bar.astype(np.float32), is_filled & is_seen
        first, last = (
            np.median(pixels[:, own][is_vivid[:, own]], axis=0)
            for own in (columns[:ends], columns[-2 * ends :])
        )
        if _distance(first, last) < _DISTINCT:
            return self._unless_backdrop(level, first)
        is_like_first = _distance(pixels, first) < _distance(pixels, last)
        split = _level_of(is_filled & is_like_first, is_seen)
        is_a_shade = _distance(first * last.max() / first.max(), last) < _DISTINCT
        if split.value < _SLIVER and (is_a_shade or level.value < 1 - _SLIVER):
            return level  # that was only the fill's own edge, blended with the frame
        steps = _colour_steps(pixels, is_vivid, columns)
        is_at_split = np.abs(columns - split.value * bar.shape[1]) <= _STEP_REACH
        if steps[is_at_split].max(initial=0) > _distance(first, last) / 2:
            if level.value > 0.9 and 2 * _SLIVER < split.value < 1 - 2 * _SLIVER:
                self._backdrop = last
            return split
        # The fill shades from one colour to another. A sudden change within it may be its end.
        inner = steps[_STEP_REACH : -2 * _STEP_REACH]
        return level if inner.max(initial=0) < 2 * _DISTINCT else Level(level.value, 0.0)

    def _unless_backdrop(self, level: Level, colour: Array) -> Level:
        """For a bar whose vivid part is all of this colour."""
        if self._backdrop is None or _distance(colour, self._backdrop) > _DISTINCT / 2:
            return level
        if level.value < 1 - _SLIVER / 2:  # it ends, so now this is the colour of the fill
            self._backdrop = None
            return level
        return _UNREAD


def _vivid_in(hsv: Array) -> tuple[Hsv, Hsv]:
    """Compression bleeds the fill into the empty part, which must not make a dull colour vivid."""
    far_end = int(np.median(_far_end(hsv[..., 1])))
    saturation = max(_VIVID, far_end + _BLEED) if far_end < _VIVID else _VIVID
    return (0, saturation, _VIVID), (179, 255, 255)


def _far_end(channel: Array) -> Array:
    return channel[:, -max(channel.shape[1] // 20, 1) :]


def _distance(colours: Array, other: Array) -> Array:
    distance: Array = np.linalg.norm(colours - other, axis=-1)
    return distance


def _colour_steps(pixels: Array, counts: Array, columns: Array) -> Array:
    """By how much the mean colour changes across each of those columns."""
    weights = counts[:, columns, None]
    means = (pixels[:, columns] * weights).sum(axis=0) / weights.sum(axis=0)
    padded = np.pad(means, ((_STEP_REACH, _STEP_REACH), (0, 0)), mode="edge")
    return _distance(padded[2 * _STEP_REACH :], padded[: -2 * _STEP_REACH])


def _level_of(is_filled: Array, is_seen: Array) -> Level:
    # A row that is the same all along, when most are not, belongs to the bar's frame.
    row_shares = _shares(is_filled.T, is_seen.T)
    has_step = (row_shares > 0.01) & (row_shares < 0.99)
    if has_step.mean() > 0.5:
        is_filled, is_seen = is_filled[has_step], is_seen[has_step]

    # Vivid text colours the middle of an empty column, so the two long edges have their own say.
    rim = max(len(is_filled) // 6, 1)
    shares = _shares(is_filled, is_seen)
    edges = np.fmax(
        _shares(is_filled[:rim], is_seen[:rim]), _shares(is_filled[-rim:], is_seen[-rim:])
    )
    edges = np.where(np.isnan(edges), shares, edges)
    votes = np.nan_to_num(np.clip(0.7 * edges + 0.6 * shares, 0, 1) - 0.5)
    # The end of the fill is the step that the most columns agree with.
    agreement = np.concatenate([[0.0], votes.cumsum()])
    likeliest = np.flatnonzero(agreement > agreement.max() - 0.25)
    end, doubt = (likeliest[0] + likeliest[-1]) // 2, np.ptp(likeliest)
    against = np.count_nonzero(votes[:end] < 0) + np.count_nonzero(votes[end:] > 0)
    confidence = 1 - max(2 * against, 4 * doubt) / len(votes)
    return Level(float(end / len(votes)), max(float(confidence), 0.0))


def _text_in(hsv: Array) -> Array:
    """White and black, with their blurred edges, unless that is how the bar's far end looks."""
    saturation, value = hsv[..., 1], hsv[..., 2].astype(int)
    far_end = np.median(_far_end(value), axis=1, keepdims=True)
    is_white, is_black = (saturation < 50) & (value > 200), value < 60
    is_far_end_vivid = np.median(_far_end(saturation)) > _VIVID
    is_text = (is_white | is_black) & ((np.abs(value - far_end) > 40) | is_white & is_far_end_vivid)
    blurred: Array = cv2.dilate(is_text.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return blurred


def _shares(is_filled: Array, is_seen: Array) -> Array:
    """How much is filled of what shows in each column, or NaN where nothing does."""
    with np.errstate(invalid="ignore"):
        shares: Array = (is_filled & is_seen).sum(axis=0) / is_seen.sum(axis=0)
    return shares


def read_dial(crop: Array, *, colour: tuple[Hsv, Hsv], empty: float, full: float) -> Level:
    """`crop` is the square round the dial. Angles are degrees anticlockwise from 3 o'clock."""
    if not crop.size or empty == full:
        return _UNREAD
    levels, xs, ys = _rays(crop.shape[0], crop.shape[1], empty, full)
    mask = within(cv2.cvtColor(crop, cv2.COLOR_RGB2HSV), colour)
    rays = cv2.remap(mask, xs, ys, cv2.INTER_LINEAR).astype(np.float32) / 255
    cover = rays.mean(axis=1)
    # A needle is a ray that is covered where the rays to either side are not.
    brush = np.ones((4 * _HALF_NEEDLE + 1, 1), np.uint8)
    narrow = cv2.morphologyEx(rays, cv2.MORPH_TOPHAT, brush)
    lengths = narrow.mean(axis=1)
    peak = int(lengths.argmax())
    if lengths[peak] < 0.25:
        return _UNREAD

    near = slice(max(peak - _HALF_NEEDLE, 0), peak + _HALF_NEEDLE + 1)
    weights = np.maximum(lengths[near] - 0.3 * lengths[peak], 0)
    level = float(weights @ levels[near] / weights.sum())
    lengths[near] = 0
    lead = float(cover[peak] - lengths.max())
    return Level(min(max(level, 0.0), 1.0), min(max(lead / 0.45, 0.0), 1.0))


@lru_cache(maxsize=32)
def _rays(height: int, width: int, empty: float, full: float) -> tuple[Array, Array, Array]:
    """The level that each ray stands for, and the pixels along it."""
    sweep = abs(full - empty)
    beyond = min(_OVERSHOOT * _DEGREES_A_RAY, max(360 - sweep, 0) / 2)
    levels = np.arange(-beyond, sweep + beyond, _DEGREES_A_RAY) / sweep
    angles = np.radians(empty + levels * (full - empty))[:, None]
    xs = (width - 1) / 2 + np.cos(angles) * _RADII * width / 2
    ys = (height - 1) / 2 - np.sin(angles) * _RADII * height / 2
    return levels, xs.astype(np.float32), ys.astype(np.float32)
