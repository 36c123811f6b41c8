"""Seeds the generators that users' code draws from when it has none of its own."""

import random
import sys
from types import ModuleType

import numpy as np

from rollcast.shared import seeds
from rollcast.shared.code.importing import when_imported

_torch_seed: int | None = None


def seed(root: int) -> None:
    """Python's, NumPy's and torch's. torch is not imported, but seeded if and when it is."""
    global _torch_seed
    random.seed(seeds.derive(root, "random"))
    np.random.seed(seeds.derive(root, "numpy"))
    is_awaited = _torch_seed is not None and "torch" not in sys.modules
    _torch_seed = seeds.derive(root, "torch")
    if not is_awaited:
        when_imported("torch", _seed_torch)


def _seed_torch(torch: ModuleType) -> None:
    torch.manual_seed(_torch_seed)
