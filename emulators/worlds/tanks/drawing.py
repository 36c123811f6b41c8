"""A battle, from above."""

import cmath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from rollcast.emulators.worlds.lettering import caption_font
from rollcast.emulators.worlds.tanks import rules
from rollcast.shared.records import Array

SIZE = 480

_FINE = 2  # drawn this much larger, for smooth edges
_GROUND, _GRID, _WRECK, _TEXT = "#1f2733", "#283243", "#3d4655", "#9aa7b8"
_TEAMS = (("#2f7fc7", "#9fd2ff"), ("#cc4b3c", "#ffb8a8"))  # a hull, and its turret and bullets
_GRID_STEP = 200
_HULL = (0.95 + 0.75j, 0.95 - 0.75j, -0.95 - 0.75j, -0.95 + 0.75j)  # in radii


def draw(battle: Any, tanks: Array, bullets: Array) -> Array:
    image = Image.new("RGB", (_FINE * SIZE, _FINE * SIZE), _GROUND)
    pen, scale = ImageDraw.Draw(image), _FINE * SIZE / battle["arena"]
    for line in np.arange(_GRID_STEP, battle["arena"], _GRID_STEP) * scale:
        pen.line([(line, 0), (line, image.height)], _GRID, 2)
        pen.line([(0, line), (image.width, line)], _GRID, 2)
    for agent_index in np.argsort(tanks["health"] > 0, kind="stable"):  # wrecks lie under the rest
        colours = _TEAMS[agent_index // rules.TEAM]
        if tanks[agent_index]["radius"]:
            _tank(
                pen,
                tanks[agent_index],
                scale,
                colours if tanks[agent_index]["health"] else (_WRECK, _GRID),
            )
        for bullet in bullets[agent_index][bullets[agent_index]["is_flying"] > 0]:
            at, velocity = complex(bullet["x"], bullet["y"]), complex(bullet["vx"], bullet["vy"])
            pen.line(_points(scale * at, scale * (at - 0.03 * velocity)), colours[1], 5)
    pen.text((16, 10), f"{battle['decisions'] * rules.DECISION:.0f} s", _TEXT, caption_font())
    return np.asarray(image.reduce(_FINE))


def _tank(pen: ImageDraw.ImageDraw, tank: Any, scale: float, colours: tuple[str, str]) -> None:
    at, radius = scale * complex(tank["x"], tank["y"]), scale * tank["radius"]
    ahead = cmath.rect(radius, tank["heading"])
    pen.polygon(_points(*(at + ahead * corner for corner in _HULL)), colours[0])
    muzzle = at + cmath.rect(1.5 * radius, tank["heading"] + tank["turret"])
    pen.line(_points(at, muzzle), colours[1], max(3, round(radius / 4)))
    pen.ellipse(_points(at - 0.45 * radius * (1 + 1j), at + 0.45 * radius * (1 + 1j)), colours[1])
    if tank["health"]:
        left = at + radius * (-1 - 1.8j)
        pen.line(_points(left, left + 2 * radius), _WRECK, 6)
        pen.line(_points(left, left + 2 * radius * tank["health"]), "#7bd88f", 6)


def _points(*points: complex) -> list[tuple[float, float]]:
    return [(point.real, point.imag) for point in points]
