"""Outlined text, in the font that comes with Pillow."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rollcast.emulators.worlds.hillclimb.scenery import Colour
from rollcast.shared.records import Array

WHITE, YELLOW = (255, 255, 255), (255, 214, 40)
_OUTLINE = (24, 20, 16)


def write(image: Array, text: str, at: tuple[int, int], size: int, colour: Colour = WHITE) -> None:
    """Centred on `at`. It must fit in the image."""
    rgba = _lettered(text, size, colour)
    height, width = rgba.shape[:2]
    left, top = at[0] - width // 2, at[1] - height // 2
    under = image[top : top + height, left : left + width]
    under[:] = under + (rgba[..., :3] - under) * (rgba[..., 3:] / 255)


def grouped(number: int) -> str:
    return f"{number:,}".replace(",", " ")


@functools.lru_cache(maxsize=64)
def _lettered(text: str, size: int, colour: Colour) -> Array:
    font = _font(size)
    canvas = Image.new("RGBA", (int(font.getlength(text)) + 8, size + 8), (*_OUTLINE, 0))
    draw, centre = ImageDraw.Draw(canvas), (canvas.width / 2, canvas.height / 2)
    draw.text(centre, text, _OUTLINE, font, "mm", stroke_width=2)
    for nudge in (0, 0.7):  # there is no bold face
        draw.text((centre[0] + nudge, centre[1]), text, colour, font, "mm")
    return np.asarray(canvas, np.float32)


_font = functools.cache(ImageFont.load_default)
