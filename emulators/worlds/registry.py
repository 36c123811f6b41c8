"""Gives Gymnasium and PettingZoo the ids of rollcast's own games, and loads neither them nor these.

They have no entry points, and importing one would double the time that every command takes to
start. So if one has not been imported yet, its ids are registered at the moment when it is.
"""

from types import ModuleType

from rollcast.shared.code.importing import when_imported

WORLDS = {
    "tanks": "rollcast.emulators.worlds.tanks.env:Tanks",
    "hide-and-seek": "rollcast.emulators.worlds.hide_and_seek.env:HideAndSeek",
}


def register() -> None:
    when_imported("gymnasium", _with_gymnasium)
    when_imported("pettingzoo", _with_pettingzoo)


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
