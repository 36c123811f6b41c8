"""What the scene of a shielded run is drawn with."""

from collections.abc import Sequence

import numpy as np

from rollcast.view.critic.axes import Axis
from rollcast.view.critic.surface import HEIGHT, SIDE, Surface
from rollcast.view.critic.swarm import COLOURS
from rollcast.view.critic.trails import Trails
from rollcast.view.page import Page
from rollcast.view.shapes import Balls, Lines

_RADIUS = 0.04
_ABOVE = 0.012  # so that a line on the surface is not half in it
_GRID_COLOUR = (30, 30, 26)
_EDGE = SIDE / 2


class Scenery:
    def __init__(self, page: Page) -> None:
        scene = page.scene
        page.aim_camera(
            (1.9, -3.0, 3.5),
            (0, -0.15, 0.45),
        )
        self._surface = Surface(np.zeros((2, 2)))
        self._mesh = scene.add_glb(
            "/surface", self._surface.as_glb(), cast_shadow=False, receive_shadow=False
        )
        self._grid = scene.add_frame("/grid", show_axes=False)
        self._wires = Lines(page, "/grid/wires", thickness=1)
        self._trails = Lines(page, "/trails", thickness=2.5)
        self._agents = Balls(page, "/agents", radius=_RADIUS)
        places = (0, -_EDGE - 0.3, 0), (_EDGE + 0.5, 0, 0), (0, _EDGE, HEIGHT + 0.4)
        self._labels = [
            scene.add_label(f"/label-{index}", "", position=place, anchor="center-center")
            for index, place in enumerate(places)
        ]

    def lay(self, surface: Surface, axes: Sequence[Axis], has_values: bool) -> None:
        self._surface = surface
        self._mesh.glb_data = surface.as_glb()
        wires = surface.grid(_ABOVE / 3)
        self._wires.draw(wires, np.tile(_GRID_COLOUR, (len(wires), 1)))
        texts = [f"{axis.name}: {axis.low:.3g} to {axis.high:.3g}" for axis in axes]
        values = f"Q: {surface.low:.3g} (red) to {surface.high:.3g} (green)"
        texts.append(values if has_values else "No critic yet: the nominal policy drives.")
        for label, text in zip(self._labels, texts, strict=True):
            label.text = text

    def draw(self, trails: Trails, shows_surface: bool, shows_grid: bool) -> None:
        self._mesh.visible, self._grid.visible = shows_surface, shows_grid
        ends, modes = trails.lines(self._surface.lift(trails.places(), _ABOVE))
        self._trails.draw(ends, COLOURS[modes])
        places, modes = trails.heads()
        self._agents.draw(self._surface.lift(places, _RADIUS), COLOURS[modes])
