"""Tells a config's environment for what it is: simulators, or a game on Android."""

import importlib.util
from typing import TYPE_CHECKING

from rollcast.emulators import simulator_pool
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import extra
from rollcast.shared.games.files import GameFiles
from rollcast.shared.spec import Spec

if TYPE_CHECKING:
    from rollcast.emulators.android.game import Game


async def describe(config: Config, profile: GameFiles | None) -> Spec:
    """Without a step, and without touching a device. Only Android has a profile."""
    return game_of(profile, config).spec if profile else await simulator_pool.describe(config.env)


def game_of(profile: GameFiles, config: Config) -> "Game":
    require_android()
    from rollcast.emulators.android.game import Game

    return Game(profile, config, is_training=False)


def require_android() -> None:
    with extra("android", "Android"):
        for module in ("adbutils", "av", "cv2", "PIL", "pymunk", "tomlkit"):
            if importlib.util.find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
