"""Gets a picture or text from an environment, even one that was made with no thought of that."""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

_MODE = "rgb_array"


def frame_of(env: Any) -> Any:
    """Training leaves `render_mode` alone, since some environments then draw at every step.

    Most look at it only as they render, so it is set for just that long.
    """
    inner = getattr(env, "unwrapped", env)
    mode, metadata = getattr(inner, "render_mode", None), getattr(inner, "metadata", {})
    if mode is not None or _MODE not in metadata.get("render_modes", ()):
        return env.render() if mode != "human" and hasattr(env, "render") else None
    inner.render_mode = _MODE
    try:
        return env.render()
    finally:
        inner.render_mode = None


def text_of(env: Any) -> str:
    """What it renders as `ansi`, or prints for a `human` if it has no pictures to show."""
    inner = getattr(env, "unwrapped", env)
    modes = getattr(inner, "metadata", {}).get("render_modes", ())
    if not ("ansi" in modes or ("human" in modes and _MODE not in modes)):
        return ""
    mode = getattr(inner, "render_mode", None)
    inner.render_mode = "ansi" if "ansi" in modes else "human"
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            text = inner.render()
    finally:
        inner.render_mode = mode
    return text if isinstance(text, str) else printed.getvalue()


def as_rgb(frame: Any) -> Array:
    pixels = np.asarray(frame)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.dtype != np.uint8:
        raise UserError(
            f"render() returned {frame!r:.40}, not a uint8 image. It should return one of "
            'shape (height, width, 3) when render_mode is "rgb_array".'
        )
    return np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))


Frames = tuple[list[Any], Mapping[str, Any]]  # as they were rendered, and the metadata
