"""A game of hide-and-seek from above, with what the seeker's rays reach."""

import cmath

import numpy as np
from PIL import Image, ImageDraw

from rollcast.emulators.worlds.hide_and_seek import rules
from rollcast.emulators.worlds.hide_and_seek.vision import RAY_ANGLES
from rollcast.emulators.worlds.lettering import caption_font
from rollcast.shared.records import Array

BLOCK = 15  # pixels

_FINE = 2  # drawn this much larger, for smooth edges
_LOW, _HIGH, _WALL = np.array([(38, 84, 58), (170, 200, 120), (58, 56, 66)])
_HIGHEST_GROUND = 9
_SEEKER, _HIDER, _CAUGHT = (255, 90, 69), (88, 184, 255), (138, 143, 152)
_CONE = (255, 235, 150, 70)


def ground_colours(heights: Array, is_wall: Array) -> Array:
    colours: Array = _LOW + (_HIGH - _LOW) * (heights[..., None] / _HIGHEST_GROUND).clip(0, 1)
    colours[is_wall] = _WALL
    return colours


def body_colour(agent_index: int, is_caught: bool) -> tuple[int, int, int]:
    return _SEEKER if agent_index == rules.SEEKER else _CAUGHT if is_caught else _HIDER


def caption(steps: int) -> str:
    is_hiding = steps < rules.COUNTDOWN_STEPS
    left = ((rules.COUNTDOWN_STEPS if is_hiding else rules.STEPS) - steps) * rules.STEP
    return f"{'Hide' if is_hiding else 'Seek'}: {left:.0f} s"


def draw(heights: Array, is_wall: Array, bodies: Array, rays: Array, steps: int) -> Array:
    colours = ground_colours(heights, is_wall)
    scale = _FINE * BLOCK
    image = Image.fromarray(colours.transpose(1, 0, 2).astype(np.uint8))
    image = image.resize((scale * rules.SIZE,) * 2, Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image, "RGBA")

    places, seeker = scale * (bodies["x"] + 1j * bodies["z"]), bodies[rules.SEEKER]
    lengths = scale * rays * rules.SIGHT * np.cos(seeker["pitch"])
    ends = places[rules.SEEKER] + lengths * np.exp(1j * (seeker["yaw"] + RAY_ANGLES))
    pen.polygon([(at.real, at.imag) for at in (places[rules.SEEKER], *ends)], _CONE)
    for agent_index, (at, body) in enumerate(zip(places, bodies, strict=True)):
        colour = body_colour(agent_index, body["is_caught"])
        nose, radius = at + cmath.rect(0.9 * scale, body["yaw"]), 0.45 * scale
        pen.line([(at.real, at.imag), (nose.real, nose.imag)], "white", 4)
        box = (at.real - radius, at.imag - radius, at.real + radius, at.imag + radius)
        pen.ellipse(box, colour, "white", 3)

    pen.text(
        (16, 10), caption(steps), "white", font=caption_font(), stroke_width=2, stroke_fill="black"
    )
    return np.asarray(image.reduce(_FINE))
