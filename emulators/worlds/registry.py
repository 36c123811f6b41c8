"""Gives Gymnasium and PettingZoo the ids of rollcast's own games, and loads neither them nor these.

They have no entry points, and importing one would double the time that every command takes to
start. So if one has not been imported yet, its ids are registered at the moment when it is.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

WORLDS = {
    "tanks": "rollcast.emulators.worlds.tanks.env:Tanks",
    "hide-and-seek": "rollcast.emulators.worlds.hide_and_seek.env:HideAndSeek",
}


def register() -> None:
    for name, register_with in _REGISTRARS.items():
        if library := sys.modules.get(name):
            register_with(library)
    sys.meta_path.insert(0, _OnImport())


def _with_gymnasium(gymnasium: ModuleType) -> None:
    gymnasium.register("rollcast/HillClimb-v0", "rollcast.emulators.worlds.hillclimb.env:HillClimb")
    gymnasium.register(
        "rollcast/PointMass-v0",
        "rollcast.emulators.worlds.point_mass:PointMass",
        vector_entry_point="rollcast.emulators.worlds.point_mass:PointMasses",
        max_episode_steps=200,
    )


def _with_pettingzoo(pettingzoo: ModuleType) -> None:
    for name, entry_point in WORLDS.items() if hasattr(pettingzoo, "register") else ():
        pettingzoo.register("parallel", f"rollcast/{name}-v0", entry_point)


_REGISTRARS = {"gymnasium": _with_gymnasium, "pettingzoo": _with_pettingzoo}


class _OnImport:
    def __init__(self) -> None:
        self._is_finding = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in _REGISTRARS or self._is_finding:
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
                    _REGISTRARS[name](module)

            spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec
