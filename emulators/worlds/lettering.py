"""The font of the worlds' captions, which takes longer to load than a frame does to draw."""

import functools

from PIL import ImageFont


@functools.cache
def caption_font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(30)
