"""Outlined text, in the font that comes with Pillow."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rollcast.emulators.worlds.hillclimb.scenery import Colour
from rollcast.shared.records import Array

WHITE, YELLOW = (255, 255, 255), (255, 214, 40)
_OUTLINE = (24, 20, 16)
_MARGIN = 4


def write(image: Array, text: str, at: tuple[int, int], size: int, colour: Colour = WHITE) -> None:
    """Centred on `at`. It must fit in the image."""
    glyphs = [_glyph(character, size) for character in text]
    lefts = np.cumsum([0, *(advance for advance, _ in glyphs)])
    masks = np.zeros((2, size + 2 * _MARGIN, lefts[-1] + 2 * _MARGIN), np.float32)
    for left, (_, own) in zip(lefts, glyphs, strict=False):
        covered = masks[..., left : left + own.shape[2]]
        np.maximum(covered, own, out=covered)

    height, width = masks.shape[1:]
    left, top = at[0] - width // 2, at[1] - height // 2
    under = image[top : top + height, left : left + width]
    for mask, paint in zip(masks, (_OUTLINE, colour), strict=True):
        under[:] = under + (np.array(paint, np.float32) - under) * mask[..., None]


def grouped(number: int) -> str:
    return f"{number:,}".replace(",", " ")


@functools.cache
def _glyph(character: str, size: int) -> tuple[int, Array]:
    """Its width, and the masks of its outline and of its fill."""
    font = ImageFont.load_default(size)
    advance = round(font.getlength(character))
    outline, fill = (Image.new("L", (advance + 2 * _MARGIN, size + 2 * _MARGIN)) for _ in range(2))
    middle = outline.height / 2
    ImageDraw.Draw(outline).text((_MARGIN, middle), character, 255, font, "lm", stroke_width=2)
    for nudge in (0, 0.7):  # there is no bold face
        ImageDraw.Draw(fill).text((_MARGIN + nudge, middle), character, 255, font, "lm")
    return advance, np.array([outline, fill], np.float32) / 255
