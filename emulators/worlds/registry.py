"""Gives Gymnasium and PettingZoo the ids of rollcast's own games, without loading the games."""

import contextlib

import gymnasium
from gymnasium.envs.registration import EnvSpec

_ENVIRONMENTS = [
    EnvSpec("rollcast/HillClimb-v0", "rollcast.emulators.worlds.hillclimb.env:HillClimb"),
    EnvSpec(
        "rollcast/PointMass-v0",
        "rollcast.emulators.worlds.point_mass:PointMass",
        vector_entry_point="rollcast.emulators.worlds.point_mass:PointMasses",
        max_episode_steps=200,
    ),
    EnvSpec("rollcast/Golf-v0", "rollcast.emulators.worlds.golf:Golf", max_episode_steps=10),
    EnvSpec(
        "rollcast/CartPoleNoVel-v0",
        "rollcast.emulators.worlds.hidden_velocities:cartpole",
        max_episode_steps=500,
    ),
    EnvSpec(
        "rollcast/PendulumNoVel-v0",
        "rollcast.emulators.worlds.hidden_velocities:pendulum",
        max_episode_steps=200,
    ),
]

WORLDS = {
    "tanks": "rollcast.emulators.worlds.tanks.env:Tanks",
    "hide-and-seek": "rollcast.emulators.worlds.hide_and_seek.env:HideAndSeek",
}


def register() -> None:
    """An id that is taken is left as it is, so that a reload gives no warning."""
    for spec in _ENVIRONMENTS:
        gymnasium.registry.setdefault(spec.id, spec)

    with contextlib.suppress(ImportError):  # PettingZoo comes with an extra
        from pettingzoo import parallel_registry, register

        for name, entry_point in WORLDS.items():
            if (env_id := f"rollcast/{name}-v0") not in parallel_registry:
                register("parallel", env_id, entry_point)
