"""Frames that are kept for a person to look at."""

import re
import time
from pathlib import Path

from rollcast.shared.storage.files import write_atomically

MAX_BYTES = 32 << 20
UNREADABLE = "unreadable-"  # and a readout's name, as the reason for keeping one
_KEPT = 50  # of each kind


def unreadable_in(why: str) -> str:
    """The readout for whose sake a frame is kept, if that is why."""
    return why.partition(UNREADABLE)[2]


def save_frame(folder: Path, device: str, why: str, png: bytes) -> Path:
    """Save a frame, and delete the oldest beyond the limit."""
    kind = folder / (why if why in ("parked", "failed") else "unreadable")
    kind.mkdir(parents=True, exist_ok=True)
    # The names come from a peer, and must stay one plain file name.
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", f"{time.strftime('%Y%m%d-%H%M%S')}-{device}-{why}")
    write_atomically(path := kind / f"{stem}.png", png, durable=False)
    for old in sorted(kind.glob("[0-9]*.png"))[:-_KEPT]:
        old.unlink()
    return path
