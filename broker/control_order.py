"""Checks that a game's controls mean what they meant to the policies and steps that are stored."""

from pathlib import Path

from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.config.schema import Config
from rollcast.shared.data import controls, demonstrations
from rollcast.shared.data.controls import Controls
from rollcast.shared.storage.run_directory import RunDirectory


def require_trainable(directory: RunDirectory, config: Config, game: GameFiles | None) -> None:
    if not (wanted := controls.of(config, game)):
        return
    if directory.holds_run and directory.has_begun():
        controls.require_same(_stored_in(directory), wanted)
    elif config.init.policy:
        require_playable(RunDirectory(config.init.policy), config, game)
    elif directory.checkpoints.initial():
        require_playable(directory, config, game)
    if config.demos.path:
        demonstrations.require_in_order(Path(config.demos.path), wanted)


def require_playable(run: RunDirectory, config: Config, game: GameFiles | None) -> None:
    """Before that run's policy plays this game."""
    if run.holds_run:
        source = f"The policy in {run.path}"
        controls.require_in_order(_stored_in(run), controls.of(config, game), source)


def _stored_in(run: RunDirectory) -> Controls:
    return controls.of_run(run.config(), run.game)
