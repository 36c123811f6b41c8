"""Gives Gymnasium the ids of rollcast's own games, and loads neither them nor it.

Gymnasium has no entry points, and importing it would double the time that every command takes to
start. So if it has not been imported yet, the ids are registered at the moment when it is.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_ENTRY_POINTS = {"rollcast/HillClimb-v0": "rollcast.emulators.worlds.hillclimb.env:HillClimb"}


def register() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register_with(gymnasium)
    else:
        sys.meta_path.insert(0, _OnImport())


def _register_with(gymnasium: ModuleType) -> None:
    for env_id, entry_point in _ENTRY_POINTS.items():
        gymnasium.register(env_id, entry_point)


class _OnImport:
    def __init__(self) -> None:
        self._is_finding = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "gymnasium" or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_register(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:  # an archive has one loader for all its modules
                    _register_with(module)

            spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec
