"""Makes a bundle ready for a GPU while the one before it is being learnt."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rollcast.shared.data.bundle import Bundle
from rollcast.shared.records import Array, Record


def pinned(array: Array) -> Array:
    """A copy in page-locked memory, from which an upload does not hold up the host."""
    room = torch.empty(array.nbytes, dtype=torch.uint8, pin_memory=True).numpy()
    copy = room.view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def staged(bundle: Bundle, stage: Callable[[Array], Array] = pinned) -> Bundle:
    def through(value: Any) -> Any:
        if isinstance(value, Record):
            return value.model_copy(update=through(dict(value)))
        if isinstance(value, dict):
            return {name: through(each) for name, each in value.items()}
        return stage(value) if isinstance(value, np.ndarray) else value

    ready: Bundle = through(bundle)
    return ready
