"""The state of a virtual device: its screen, its fingers, its files and its games."""

import math
import time
from collections.abc import Callable

import numpy as np

from rollcast.emulators.android.device.getevent import Spot
from rollcast.emulators.android.device.scrcpy_wire import SERVER_PATH
from rollcast.emulators.android.device.system import FULL_SCREEN_NOTICE, NOTIFICATIONS_API
from rollcast.emulators.android.game.profile import KEYS
from rollcast.emulators.android.virtual.options import Options
from rollcast.emulators.android.vision.pictures import resized
from rollcast.emulators.worlds import lanes
from rollcast.emulators.worlds.hillclimb import menus
from rollcast.emulators.worlds.hillclimb.app import PACKAGE, App
from rollcast.emulators.worlds.hillclimb.lettering import write
from rollcast.emulators.worlds.hillclimb.scenery import HEIGHT, WIDTH
from rollcast.shared.records import Array

PHYSICAL_SIZE, PHYSICAL_DENSITY = (HEIGHT, WIDTH), 160  # upright
MAX_FILES = 1_000
APPS: dict[str, type[App | lanes.Lanes]] = {PACKAGE: App, lanes.PACKAGE: lanes.Lanes}

Watcher = Callable[[int, Spot | None], None]  # a pointer, and where it is if it is down


class Phone:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.natural_size, self.density = PHYSICAL_SIZE, PHYSICAL_DENSITY
        self.asks_about_notifications = options.api_level >= NOTIFICATIONS_API
        self.settings: dict[str, str] = {}
        self.files = {SERVER_PATH: 1}  # only their sizes are kept
        self.watchers: set[Watcher] = set()
        self.app: App | lanes.Lanes | None = None
        self._random = np.random.default_rng(options.seed)
        self._fingers: dict[int, Spot] = {}
        self._came_down_on: dict[int, str | None] = {}  # it taps no screen that comes later
        self._is_frozen = False
        self._verifying_until = self._dialog_until = 0.0
        self._has_notice = False  # of Android's own, over the game
        self._clock, self._last_look = 0.0, time.monotonic()  # the game's, which can stop

    @property
    def package(self) -> str | None:
        """Of the game that is running. Only one does at a time."""
        return next((name for name, kind in APPS.items() if isinstance(self.app, kind)), None)

    @property
    def rotation(self) -> int:
        """The game turns the screen on its side."""
        return int(self.app is not None and self.natural_size[0] < self.natural_size[1])

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.natural_size
        return (height, width) if self.rotation else (width, height)

    @property
    def panel(self) -> tuple[int, int]:
        width, height = PHYSICAL_SIZE
        return (height, width) if self.rotation else (width, height)

    @property
    def letterbox(self) -> tuple[int, int, int, int]:
        """The picture's left, top, right and bottom on the panel."""
        (width, height), (across, down) = self.size, self.panel
        scale = min(across / width, down / height)
        left, top = round((across - scale * width) / 2), round((down - scale * height) / 2)
        return left, top, across - left, down - top

    def screen(self) -> Array:
        self._catch_up()
        if self.app is None:
            image = np.full((WIDTH, HEIGHT, 3), (30, 60, 70), np.uint8)
            write(image, "rollcast virtual device", (HEIGHT // 2, 120), 30)
        else:
            image = self.app.draw()
            if self._has_notice:
                image = menus.with_dialog(image // 3, "Viewing full screen")
            elif time.monotonic() < self._dialog_until:
                image = menus.with_dialog(image.copy(), "Rate this game")
        return resized(menus.with_verification(image) if self._is_verifying else image, self.size)

    def store(self, path: str, size: int) -> None:
        if len(self.files) < MAX_FILES:
            self.files[path] = size

    def launch(self, package: str = PACKAGE) -> None:
        self._catch_up()
        if package != self.package:
            self.stop()
            self.app = APPS[package](self._random, self._clock)
        is_confirmed = self.settings.get(FULL_SCREEN_NOTICE) == "confirmed"
        self._has_notice = self.asks_about_notifications or not is_confirmed

    def stop(self) -> None:
        self.app, self._is_frozen, self._verifying_until = None, False, 0.0

    def freeze(self) -> None:
        self._catch_up()
        self._is_frozen = self.app is not None

    def ask_for_a_person(self, seconds: float = math.inf) -> None:
        self._catch_up()
        self._verifying_until = time.monotonic() + seconds if self.app else 0.0

    def show_dialog(self, seconds: float) -> None:
        """It dims nothing, and the game goes on behind it."""
        self._dialog_until = time.monotonic() + seconds

    def touch(self, pointer: int, x: float, y: float) -> None:
        """A finger comes down, or moves."""
        self._catch_up()
        self._came_down_on.setdefault(pointer, self.app.screen if self.app else None)
        self._fingers[pointer] = x / self.size[0], y / self.size[1]
        self._announce(pointer)

    def lift(self, pointer: int | None = None) -> None:
        """One finger, or all."""
        self._catch_up()
        for each in [each for each in self._fingers if pointer in (each, None)]:
            (u, v), screen = self._fingers.pop(each), self._came_down_on.pop(each)
            self._announce(each)
            if self._has_notice:
                self._has_notice = False
            elif self._is_verifying:
                if menus.NOT_A_ROBOT.covers(u * WIDTH, v * HEIGHT):
                    self._verifying_until = 0.0
            elif self.app and self.app.screen == screen and not self._is_frozen:
                self.app.tap((u * WIDTH, v * HEIGHT))

    def press_key(self, code: int) -> None:
        self._catch_up()
        if code == KEYS["back"] and self.app and not (self._is_frozen or self._is_verifying):
            self.app.go_back()

    @property
    def _is_verifying(self) -> bool:
        return time.monotonic() < self._verifying_until

    def _announce(self, pointer: int) -> None:
        if self.app and not self._is_frozen:
            self.app.hold([(u * WIDTH, v * HEIGHT) for u, v in self._fingers.values()])
        for watcher in self.watchers:
            watcher(pointer, self._fingers.get(pointer))

    def _catch_up(self) -> None:
        """The game is advanced only when it is seen or touched, so an idle device costs nothing."""
        before, self._last_look = self._last_look, time.monotonic()
        if not (self._is_frozen or self._is_verifying):
            self._clock += self._last_look - before
            if self.app:
                self.app.advance(self._clock)
