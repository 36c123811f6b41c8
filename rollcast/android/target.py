"""The devices and the game that a command is aimed at, and how work is done on all of them."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from rollcast import recipes, settings
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.server import AdbServer
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.fleet import Fleet, fleet_for
from rollcast.shared.android_profiles import files
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.config import layers
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory

T = TypeVar("T")

_AT_ONCE = 16


@dataclass(frozen=True)
class AndroidTarget:
    settings: AndroidSettings
    game: GameFiles | None

    @classmethod
    def of(
        cls, source: str | None, serials: Sequence[str], overrides: Iterable[str]
    ) -> "AndroidTarget":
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
        android = layers.resolve(
            {k: v for k, v in changes.items() if k.startswith("android.")}
        ).android
        return cls(android, files.load(android.profile, stored) if android.profile else None)

    def require_game(self) -> GameFiles:
        if self.game is None:
            raise UserError("Name the game: a profile such as hcr2, a recipe or a config.")
        return self.game

    def on_each(self, work: Callable[[Adb], T]) -> dict[str, T | DeviceError]:
        """All at once, so that a dead device holds up no other."""
        with self.reached() as (names, fleet), ThreadPoolExecutor(_AT_ONCE) as threads:

            def attempt(name: str) -> T | DeviceError:
                try:
                    return work(fleet.reach(name))
                except DeviceError as error:
                    return error

            return dict(zip(names, threads.map(attempt, names), strict=True))

    @contextlib.contextmanager
    def reached(self) -> Iterator[tuple[Sequence[str], Fleet]]:
        """With none named, they are those that adb knows."""
        android = self.settings
        if not android.names:
            if not (known := AdbServer(android.adb).serials()):
                raise UserError(
                    "adb knows no device. Name one with --serial HOST:PORT, "
                    "or start some with `rollcast android virtual`."
                )
            android = android.model_copy(update={"devices": tuple(known)})
        with contextlib.closing(fleet_for(android, seed=0)) as fleet:
            yield android.names, fleet
