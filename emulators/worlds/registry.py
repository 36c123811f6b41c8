"""Gives Gymnasium the ids of rollcast's own games, without loading them."""

import gymnasium

_ENTRY_POINTS = {"rollcast/HillClimb-v0": "rollcast.emulators.worlds.hillclimb.env:HillClimb"}

for env_id, entry_point in _ENTRY_POINTS.items():
    gymnasium.register(env_id, entry_point)
