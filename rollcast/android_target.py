"""Works out from a command's arguments which devices and game it is aimed at."""

from collections.abc import Iterable, Sequence

from rollcast import recipes, settings
from rollcast.emulators.android.tools.target import AndroidTarget
from rollcast.shared.android_profiles import files
from rollcast.shared.config import layers
from rollcast.shared.storage.run_directory import RunDirectory


def target_of(
    source: str | None, serials: Sequence[str], overrides: Iterable[str]
) -> AndroidTarget:
    """`source` is a config, a recipe, a run directory or a profile."""
    stored, base = None, {}
    if source and RunDirectory(source).holds_run:
        directory = RunDirectory.existing(source)
        stored, base = directory.game, layers.flatten(directory.config().model_dump())
    elif source and files.find(source):
        is_recipe_too = source.lower() in recipes.available()
        base = {"android.profile": source}
        base |= settings.changes_of(source, settings.Flags(), ()) if is_recipe_too else {}
    else:
        base = settings.changes_of(source, settings.Flags(), ())
    changes = base | settings.changes_of(None, settings.Flags(), overrides)
    changes |= {"android.devices": list(serials)} if serials else {}
    android = layers.resolve({k: v for k, v in changes.items() if k.startswith("android.")}).android
    return AndroidTarget(android, files.load(android.profile, stored) if android.profile else None)
