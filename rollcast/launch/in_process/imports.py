"""Forgets the files that a run has imported by path, so that the next run sees any edits."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from rollcast.shared.code import fingerprint
from rollcast.shared.config.schema import Config


class Imports:
    """Made before the run imports anything. What the caller has imported is left alone."""

    def __init__(self) -> None:
        self._modules, self._path = set(sys.modules), list(sys.path)

    @contextlib.contextmanager
    def undone(self, config: Config) -> Iterator[None]:
        try:
            yield
        finally:
            folders = {str(file.parent) for file in fingerprint.named_files(config)}
            for name in sys.modules.keys() - self._modules:
                file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
                if file.endswith(".py") and str(Path(file).parent) in folders:
                    del sys.modules[name]
            for folder in {*folders, str(Path.cwd())}:
                while sys.path.count(folder) > self._path.count(folder):
                    sys.path.remove(folder)
