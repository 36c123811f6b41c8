"""The devices and the game that a command is aimed at, and how work is done on all of them."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.server import AdbServer
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.fleet import Fleet, fleet_for
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import UserError

T = TypeVar("T")

_AT_ONCE = 16


@dataclass(frozen=True)
class AndroidTarget:
    settings: AndroidSettings
    game: GameFiles | None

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
