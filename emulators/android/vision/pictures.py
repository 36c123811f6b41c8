"""Decoding, encoding and cropping."""

from pathlib import Path

import cv2
import numpy as np

from rollcast.emulators.android.game.profile import Region
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

Size = tuple[int, int]  # width, height

_MAX_FILE_BYTES = 64 << 20

cv2.setNumThreads(1)  # there is a thread for each device, and pictures are small
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def is_turned(image: Array, size: Size) -> bool:
    """Whether one is upright and the other lies on its side."""
    return bool((image.shape[1] - image.shape[0]) * (size[0] - size[1]) < 0)


def resized(image: Array, size: Size) -> Array:
    if size_of(image) == size:
        return image
    is_smaller = size[0] < image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if is_smaller else cv2.INTER_CUBIC)


def scaled(region: Region, size: Size, image: Array) -> Region:
    """A region that is given at `size`, in this image's pixels."""
    x, y, w, h = region
    across, down = image.shape[1] / size[0], image.shape[0] / size[1]
    return int(x * across), int(y * down), max(1, round(w * across)), max(1, round(h * down))


def crop(image: Array, region: Region, size: Size) -> Array:
    x, y, w, h = scaled(region, size, image)
    return image[y : y + h, x : x + w]


def decode(data: Array) -> Array | None:
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error:
        return None
    return None if image is None else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def picture(data: Array, name: object) -> Array:
    if (image := decode(data)) is None:
        raise UserError(f"{name} is not a whole PNG or JPEG picture.")
    return image


def load(path: Path) -> Array:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > _MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the {_MAX_FILE_BYTES >> 20} MiB of a screenshot.")
    return picture(np.frombuffer(data, np.uint8), path)


def as_png(image: Array) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
