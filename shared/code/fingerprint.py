"""What a run was trained on, as a digest of each part. No code is ever stored."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import Field

from rollcast.shared.android_profiles.files import PROFILE, GameFiles
from rollcast.shared.code import source_digests
from rollcast.shared.config.files import parse_table
from rollcast.shared.config.schema import Config
from rollcast.shared.records import Name, printable

Fingerprint = Annotated[
    dict[Annotated[str, Field(max_length=4096)], Name], Field(max_length=1 << 14)
]

OWN_CODE = "the environment's code"
MODULE = "the module "

_SHOWN = 5


def of_settings(config: Config, game: GameFiles | None) -> Fingerprint:
    """The parts that need none of a user's code to be imported."""
    parts: dict[str, Any] = {"env.id": config.env.id.rpartition(":")[2]}  # its file may move
    parts["env.kwargs"] = config.env.kwargs
    staged = {json.dumps(stage.kwargs, sort_keys=True) for stage in config.curriculum.stages}
    parts["the kwargs of the stages"] = sorted(staged - {"{}"})
    parts |= config.env_kind.reward_settings
    profile = _profile_in(game) if game else {}
    for key in ("reward", "termination") if game else ():
        parts[f"the profile's {key}"] = profile.get(key, [])
    found = {
        name: source_digests.digest(json.dumps(part, sort_keys=True, default=str))
        for name, part in parts.items()
    }
    of_files = _digests_of(_files_in(profile, Path(game.folder))) if game else {}
    return found | {f"the profile's {Path(path).name}": own for path, own in of_files.items()}


def of_code(source: ModuleType, loaded: Iterable[str]) -> Fingerprint:
    """`source` has the environment's factory, and making one has imported `loaded`."""
    digests = source_digests.of_loaded(
        {source.__name__, *loaded}, source.__name__.partition(".")[0]
    )
    own = {OWN_CODE: digests.pop(source.__name__)} if source.__name__ in digests else {}
    return own | {MODULE + name: digest for name, digest in sorted(digests.items())}


def of_named_files(config: Config, game: GameFiles | None) -> Fingerprint:
    """By path, for each file of code that is named, and is on this host."""
    of_game = _files_in(_profile_in(game), Path(game.folder)) if game else []
    return _digests_of([*named_files(config), *of_game])


def named_files(config: Config) -> list[Path]:
    return _files_in(config.model_dump(exclude={"env": {"kwargs"}}), Path())


def without_code(fingerprint: Fingerprint) -> Fingerprint:
    return {
        name: own for name, own in fingerprint.items() if not name.startswith((OWN_CODE, MODULE))
    }


def changes(stored: Fingerprint, found: Fingerprint) -> str:
    """The parts that differ, in words.

    Only those in both count. A module that is new was imported by one that has changed, and one
    that is local on this host may be installed on another.
    """
    names = [printable(name, 200) for name, own in found.items() if stored.get(name, own) != own]
    more = f" and {len(names) - _SHOWN} more" if names[_SHOWN:] else ""
    return ", ".join(names[:_SHOWN]) + more


def _profile_in(game: GameFiles) -> dict[str, Any]:
    return parse_table(game.files[PROFILE].tobytes(), Path(game.folder, PROFILE))


def _files_in(table: object, folder: Path) -> list[Path]:
    paths = (folder / text.rpartition(":")[0] for text in _texts_in(table))
    return [path for path in paths if path.is_absolute() and path.suffix == ".py"]


def _digests_of(files: list[Path]) -> dict[str, str]:
    return {str(path): source_digests.of_file(path) for path in files if path.is_file()}


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(inner)
