"""What a policy's outputs and inputs stand for, where a config or a profile names them.

Spaces hold only their number and bounds, so two that are swapped would pass for the same.
"""

import contextlib
import json
from pathlib import Path
from typing import Any

from rollcast.shared.android_profiles.files import PROFILE, GameFiles
from rollcast.shared.config.files import parse_table
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError

# For each table whose order matters, by its key: its entries, in that order.
Controls = dict[str, dict[str, Any]]

_MAX_SHOWN = 2_000


def of(config: Config, game: GameFiles | None = None) -> Controls:
    if game is None:
        return config.env_kind.action_settings
    table = parse_table(game.files[PROFILE].tobytes(), Path(game.folder, PROFILE))
    observation = table.get("observation", {})
    found = {
        "the profile's actions": table.get("actions", {}),
        "the profile's observation.signals": (
            observation.get("signals", {}) if isinstance(observation, dict) else None
        ),
    }
    # What is malformed is left for the profile's own checks to explain.
    return {key: entries for key, entries in found.items() if isinstance(entries, dict)}


def of_run(config: Config, profile_copy: Path) -> Controls:
    """A copy that is missing or unreadable is no reason to refuse an original that is sound."""
    with contextlib.suppress(UserError):
        return of(
            config, GameFiles.read(profile_copy) if config.env_kind.has_game_profile else None
        )
    return {}


def require_same(trained: Controls, wanted: Controls) -> None:
    """To continue a run, whose replay and policy know only the old meanings."""
    for key in trained:
        if key in wanted and list(trained[key].items()) != list(wanted[key].items()):
            raise UserError(
                f"In a run that has begun, {key} cannot change, nor can their order. They are "
                f"{_shown(trained[key])}. Keep those, or start a new run with another --run-dir."
            )


def require_in_order(trained: Controls, wanted: Controls, source: str) -> None:
    """To take a policy or demonstrations to another game, which may have names of its own."""
    for key in trained:
        indices = {name: index for index, name in enumerate(wanted.get(key, {}))}
        if any(indices.get(name, index) != index for index, name in enumerate(trained[key])):
            raise UserError(
                f"{source} has {key} in the order {', '.join(trained[key]):.{_MAX_SHOWN}}, and "
                "each would be taken for another. Put them in that order."
            )


def _shown(entries: dict[str, Any]) -> str:
    lines = (f"{name} = {json.dumps(value, default=str)}" for name, value in entries.items())
    return ", ".join(lines)[:_MAX_SHOWN] or "none"
