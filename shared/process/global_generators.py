"""Seeds the generators that users' code draws from when it has none of its own."""

import importlib.util
import random
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy as np

from rollcast.shared import seeds


def seed(root: int) -> None:
    """Python's, NumPy's and torch's. torch is not imported, but seeded if and when it is."""
    random.seed(seeds.derive(root, "random"))
    np.random.seed(seeds.derive(root, "numpy"))
    _torch_seeder.seed(seeds.derive(root, "torch"))


class _TorchSeeder:
    """torch takes no seed before its import, which would cost every simulator seconds."""

    def __init__(self) -> None:
        self._seed = 0
        self._is_finding = False

    def seed(self, seed: int) -> None:
        self._seed = seed
        if "torch" in sys.modules:  # importing it again waits for a thread that is still doing so
            importlib.import_module("torch").manual_seed(seed)
        elif self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_seed(torch: ModuleType) -> None:
                load(torch)
                torch.manual_seed(self._seed)

            spec.loader.exec_module = load_and_seed  # type: ignore[assignment,method-assign]
        return spec


_torch_seeder = _TorchSeeder()
