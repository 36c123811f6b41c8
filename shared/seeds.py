"""Independent random streams, all derived from the run's seed."""

import zlib

import numpy as np


def derive(seed: int, *purpose: str | int) -> int:
    """A seed of 31 bits, which every library accepts, for a purpose such as ("actor", 3)."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0]) >> 1
