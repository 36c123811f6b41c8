"""Tells which kind of environment a config has: a simulator, Android or a browser game."""

import importlib.util
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from rollcast.emulators.browser import spaces
from rollcast.emulators.browser.pool import TabPool
from rollcast.emulators.simulator import pool
from rollcast.emulators.simulator.pool import Description
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.config.env_kinds import Browser
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import extra

if TYPE_CHECKING:
    from rollcast.emulators.android.game.game import Game


async def describe(config: Config, profile: GameFiles | None) -> Description:
    """The environment's spaces, without stepping it or touching a device.

    Only Android has a `profile`.
    """
    if isinstance(config.env_kind, Browser):
        require_browser()
        return Description(spaces.spec_of(config), {})
    if profile:
        return Description(game_of(profile, config).spec, {})
    return await pool.describe(config)


def game_of(profile: GameFiles, config: Config) -> "Game":
    require_android()
    from rollcast.emulators.android.game.game import Game

    return Game(profile, config, is_training=False)


def tabs_of(
    config: Config, seed: int, *, waits_for_port: bool = False
) -> AbstractAsyncContextManager[TabPool]:
    require_browser()
    from rollcast.emulators.browser.server import serving

    return serving(config, seed, waits_for_port=waits_for_port)


def require_browser() -> None:
    with extra("browser", "A browser game"):
        importlib.import_module("websockets")


def require_android() -> None:
    with extra("android", "Android"):
        for module in ("adbutils", "av", "cv2", "PIL", "pymunk", "tomlkit"):
            if importlib.util.find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
