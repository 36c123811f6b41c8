"""Values as frames: a msgpack header, then one raw frame for each array that it mentions."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from rollcast.shared.errors import Malformed

Frame = bytes | memoryview

MAX_HEADER_BYTES = 4 << 20
MAX_FRAME_BYTES = 256 << 20
MAX_FRAMES = 4096
MAX_ITEMS = 1 << 16  # in one msgpack array or map

_ARRAY_EXTENSION = 1
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in ("bool", *_INTEGERS, "float16", "float32", "float64")
}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def encode(value: object) -> list[Frame]:
    """Arrays are not copied: leave them alone until the frames have been sent."""
    arrays: list[Frame] = []

    def refer(array: object) -> msgpack.ExtType:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"cannot encode a {type(array).__name__}")
        arrays.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        reference = (_DTYPE_NAMES[array.dtype], array.shape, len(arrays))
        return msgpack.ExtType(_ARRAY_EXTENSION, msgpack.packb(reference))

    return [msgpack.packb(value, default=refer), *arrays]


def decode(frames: Sequence[Frame], max_header_bytes: int = MAX_HEADER_BYTES) -> Any:
    """Arrays come back as views of the frames."""
    if not 1 <= len(frames) <= MAX_FRAMES:
        raise Malformed(f"{len(frames)} frames, where 1 to {MAX_FRAMES} are allowed")
    if len(frames[0]) > max_header_bytes:
        raise Malformed(f"a header of {len(frames[0])} bytes; the limit is {max_header_bytes}")
    # Each frame serves once, so that a small message cannot stand for a huge one.
    unclaimed = dict(enumerate(frames[1:], start=1))

    def resolve(code: int, reference: bytes) -> np.ndarray:
        if code != _ARRAY_EXTENSION:
            raise ValueError(f"unknown extension {code}")
        name, shape, index = msgpack.unpackb(reference, max_array_len=32, max_map_len=0)
        if not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError("an array's shape must be whole numbers")
        array = np.frombuffer(unclaimed.pop(index), DTYPES[name])
        if array.size != math.prod(shape):
            raise ValueError(f"{array.size} numbers do not fill the shape {shape}")
        return array.reshape(shape)

    try:
        return msgpack.unpackb(
            frames[0], ext_hook=resolve, max_array_len=MAX_ITEMS, max_map_len=MAX_ITEMS
        )
    except (ValueError, TypeError, KeyError, OverflowError, msgpack.UnpackException) as error:
        raise Malformed(f"an undecodable header ({error!r:.200})") from None


def with_lengths(frames: Sequence[Frame]) -> list[Frame]:
    """Pieces to join for a file or a pipe: the frames' count and lengths, and then the frames."""
    return [struct.pack(f"<I{len(frames)}I", len(frames), *map(len, frames)), *frames]


def split(joined: Frame) -> list[Frame]:
    """The frames, from the joined pieces of `with_lengths`."""
    data = memoryview(joined)
    try:
        (count,) = struct.unpack_from("<I", data)
        lengths = struct.unpack_from(f"<{count}I", data, 4)
    except struct.error:
        raise Malformed("the table of frames is cut short") from None
    offset = 4 + 4 * count
    if offset + sum(lengths) != len(data):
        raise Malformed("the frames do not add up to their record")
    frames: list[Frame] = []
    for length in lengths:
        frames.append(data[offset : offset + length])
        offset += length
    return frames
