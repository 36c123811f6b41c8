"""Reads how full a bar or a dial is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Literal

import cv2
import numpy as np

from rollcast.emulators.android.vision.digits.foreground import Hsv, within
from rollcast.shared.records import Array

_VIVID: tuple[Hsv, Hsv] = ((0, 100, 100), (179, 255, 255))
# Quarter turns anticlockwise that make a bar fill to the right.
_TURNS = {"right": 0, "down": 1, "left": 2, "up": 3}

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


def read_bar(
    crop: Array,
    *,
    fills: Literal["right", "left", "up", "down"],
    colours: Sequence[tuple[Hsv, Hsv]] = (),
) -> Level:
    """`crop` is the bar's inside. With no `colours`, any vivid colour counts as filled."""
    if not crop.size:
        return _UNREAD
    hsv = cv2.cvtColor(crop, cv2.COLOR_RGB2HSV)
    mask = reduce(np.bitwise_or, (within(hsv, colour) for colour in colours or [_VIVID]))
    is_filled = np.rot90(mask > 0, _TURNS[fills])
    is_seen = ~_text_in(np.rot90(hsv, _TURNS[fills]))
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
    far_end = np.median(value[:, -max(hsv.shape[1] // 20, 1) :], axis=1, keepdims=True)
    is_white, is_black = (saturation < 50) & (value > 200), value < 60
    is_far_end_vivid = np.median(saturation[:, -max(hsv.shape[1] // 20, 1) :]) > 100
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
