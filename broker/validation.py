"""Checks that a config can train, as far as its environment's spec is known."""

import importlib
import json
from pathlib import Path

from rollcast.broker.control_order import require_trainable
from rollcast.broker.replay.demos import demonstrated_episodes
from rollcast.broker.replay.sizing import require_room
from rollcast.shared.android_profiles import files
from rollcast.shared.config.algorithms import (
    STRUCTURE,
    architecture_for,
    is_same_structure,
    require_fit,
)
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError, extra
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select, with_code_of


def validate_config(
    directory: RunDirectory, config: Config, spec: Spec | None
) -> dict[str, Artefact]:
    """Raises UserError, or returns the earlier policies that the run starts from, if any."""
    if config.logs.tensorboard:
        with extra("tensorboard", "logs.tensorboard"):
            importlib.import_module("rollcast.broker.monitoring.tensorboard_log")
    require_trainable(directory, config, game_for(directory, config))
    if spec is None:
        return {}
    for name in spec.policies:
        require_fit(config.of(name).algo, spec, name)
    require_room(config, spec, directory)
    for policy in spec.policies.values() if config.demos.path else ():
        if policy.state:
            raise UserError("Demonstrations hold no state: leave out demos or algo.global_state.")
        demonstrated_episodes(Path(config.demos.path), policy)
    return _initial(directory, config, spec)


def game_for(directory: RunDirectory, config: Config) -> files.GameFiles | None:
    """The game's profile. The run's own copy is used only if that same profile has gone."""
    if not config.env_kind.has_game_profile:
        return None
    is_same = directory.holds_run and directory.config().android.profile == config.android.profile
    return files.load(config.android.profile, directory.game if is_same else None)


def _initial(directory: RunDirectory, config: Config, spec: Spec) -> dict[str, Artefact]:
    """Once a run has begun it has its own copy, and needs the earlier run no more."""
    is_new = not directory.has_begun()
    if config.init.policy and is_new:
        try:
            source = RunDirectory.existing(config.init.policy)
            found = select(source, config.init.checkpoint).artefacts
        except UserError as error:
            raise UserError(f"init.policy: {error}") from None
    else:
        found = directory.checkpoints.initial()
    if found and is_new:
        _require_compatible(found, config, spec, config.init.policy or str(directory.path))
    with_code_of(config, found)
    return {name: artefact for name, artefact in found.items() if name in spec.policies}


def _require_compatible(
    found: dict[str, Artefact], config: Config, spec: Spec, origin: str
) -> None:
    if difference := spec.mismatch({name: each.architecture.spec for name, each in found.items()}):
        raise UserError(
            f"This environment is not the one that the policy in {origin} knows: {difference}."
        )
    for name in found.keys() & spec.policies.keys():
        artefact = found[name]
        wanted = architecture_for(config.of(name).algo, spec.policies[name])
        for key in STRUCTURE:
            if not is_same_structure(getattr(artefact.architecture, key), getattr(wanted, key)):
                had = json.dumps(getattr(artefact.architecture, key)).replace("composite", "auto")
                raise UserError(
                    f"algo.{key} must be that of the policy in {origin}. "
                    f"Add --set 'algo.{key}={had}'."
                )
