"""Writes pictures to a video file."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from rollcast.emulators.pool import Picture
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import replacing
from rollcast.shared.records import Array

_CODECS = {".mp4": ("libx264", "yuv420p"), ".webm": ("libvpx", "yuv420p"), ".gif": ("gif", "pal8")}


@contextlib.contextmanager
def filming(path: Path) -> Iterator[Callable[[Picture], None]]:
    """The first picture sets the size and the pace."""
    suffix = path.suffix.lower()
    if suffix not in _CODECS:
        raise UserError(f"--video takes a file that ends in {', '.join(_CODECS)}, not {path}.")
    codec, pixel_format = _CODECS[suffix]
    with replacing(path, "--video") as draft, av.open(str(draft), "w", suffix[1:]) as video:
        stream: Any = None

        def add(picture: Picture) -> None:
            nonlocal stream
            if stream is None:
                stream = video.add_stream(
                    codec, Fraction(picture.per_second).limit_denominator(1000)
                )
                # Colour is stored for squares of four pixels, so both sides must be even.
                stream.height, stream.width = (side + side % 2 for side in picture.pixels.shape[:2])
                stream.pix_fmt = pixel_format
            if pixel_format == "pal8":
                frame = _with_a_palette(picture.pixels, stream.width, stream.height)
            else:
                frame = av.VideoFrame.from_ndarray(picture.pixels.copy(), "rgb24")
            video.mux(stream.encode(frame))

        yield add
        video.mux(stream.encode())


def _with_a_palette(pixels: Array, width: int, height: int) -> av.VideoFrame:
    """FFmpeg would dither to a fixed one, which makes a file many times larger."""
    image = Image.fromarray(pixels).resize((width, height)).quantize(dither=Image.Dither.NONE)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)  # alpha comes first
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.array(image), palette), "pal8")  # type: ignore[arg-type]
