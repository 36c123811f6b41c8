"""Parts of a scene whose number of pieces changes from frame to frame."""

import numpy as np
import trimesh

from rollcast.shared.records import Array
from rollcast.view.page import Page

_LINEAR = (255 * (np.arange(256) / 255) ** 2.2).round().astype(np.uint8)


def linear(colours: Array) -> Array:
    """A colour that is given for each vertex or instance is not taken as sRGB."""
    converted: Array = _LINEAR[colours.astype(np.uint8, copy=False)]
    return converted


def unturned(count: int) -> Array:
    """Quaternions."""
    return np.tile(np.array([1, 0, 0, 0], np.float32), (count, 1))


class Lines:
    def __init__(self, page: Page, name: str, *, thickness: float) -> None:
        """The thickness is in pixels."""
        nothing = np.zeros((1, 2, 3), np.uint8)
        self._handle = page.scene.add_line_segments(
            name, nothing, nothing, thickness=thickness, thickness_units="screen", visible=False
        )

    def draw(self, ends: Array, colours: Array) -> None:
        """From ends of shape [line, 2, 3], and a colour for each line."""
        self._handle.visible = bool(len(ends))
        if len(ends):
            self._handle.points = ends.astype(np.float32, copy=False)
            self._handle.colors = np.repeat(linear(colours)[:, None], 2, axis=1)


class Balls:
    def __init__(self, page: Page, name: str, *, radius: float) -> None:
        ball = trimesh.creation.icosphere(2, radius)
        self._handle = page.scene.add_batched_meshes_simple(
            name,
            ball.vertices,
            ball.faces,
            unturned(1),
            np.zeros((1, 3)),
            lod="off",
            cast_shadow=False,
            visible=False,
        )

    def draw(self, centres: Array, colours: Array) -> None:
        self._handle.visible = bool(len(centres))
        if len(centres):
            self._handle.batched_wxyzs = unturned(len(centres))
            self._handle.batched_positions = centres.astype(np.float32)
            self._handle.batched_colors = linear(colours)
