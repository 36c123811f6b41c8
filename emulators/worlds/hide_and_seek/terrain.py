"""Seeded hills and walls, as the number of blocks in each column."""

import functools

import numpy as np

from rollcast.emulators.worlds.hide_and_seek.rules import SIZE
from rollcast.shared.records import Array

_OCTAVES = ((2, 5.0), (4, 2.5), (8, 1.25))  # cells to a side, and blocks from trough to crest
_WALL_HEIGHT = 3  # above the highest ground under it, which nobody can jump or see over
_WALL_LENGTHS = (2, 6)


def generate(walls: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The heights by [x, z], and which columns are walls."""
    noise = np.zeros((SIZE, SIZE))
    for cells, amplitude in _OCTAVES:
        blend = _blend(cells)
        noise += amplitude * blend @ random.random((cells + 1, cells + 1)) @ blend.T
    ground = (1 + noise).astype(np.int8)
    heights, is_wall = ground.copy(), np.zeros((SIZE, SIZE), bool)
    corners = random.integers(1, SIZE - 2, (walls, 2)).tolist()
    lengths = random.integers(*_WALL_LENGTHS, walls).tolist()
    for index, ((x, z), length) in enumerate(zip(corners, lengths, strict=True)):
        place = np.s_[x : x + length, z] if index % 2 else np.s_[x, z : z + length]
        heights[place], is_wall[place] = ground[place].max() + _WALL_HEIGHT, True
    return heights, is_wall


@functools.cache
def _blend(cells: int) -> Array:
    """How much each column takes of each point of a lattice."""
    distance = np.abs((np.arange(SIZE)[:, None] + 0.5) * cells / SIZE - np.arange(cells + 1))
    nearness = (1 - distance).clip(0, 1)
    smooth: Array = nearness * nearness * (3 - 2 * nearness)
    return smooth
