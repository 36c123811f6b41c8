"""Pictures as a dashboard gets them."""

import io

import numpy as np
from PIL import Image

from rollcast.shared.protocol.previews import Detail
from rollcast.shared.records import Array

_LONGER_SIDE = {"small": 400, "large": 1280}
_QUALITY = 80


def encoded(pixels: Array, detail: Detail) -> Array:
    image, file = Image.fromarray(np.ascontiguousarray(pixels)), io.BytesIO()
    if detail == "exact":
        image.save(file, "PNG", compress_level=1)
    else:  # by whole pixels, which is several times quicker
        factor = max(1, round(max(image.size) / _LONGER_SIDE[detail]))
        image.reduce(factor).save(file, "JPEG", quality=_QUALITY)
    return np.frombuffer(file.getvalue(), np.uint8)
