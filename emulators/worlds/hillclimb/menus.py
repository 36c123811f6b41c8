"""Draws the game's menus and pop-ups, and says where their buttons are."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from rollcast.emulators.worlds.hillclimb.lettering import WHITE, YELLOW, grouped, write
from rollcast.emulators.worlds.hillclimb.scenery import HEIGHT, WIDTH, Colour
from rollcast.shared.records import Array

_GREEN, _GREY, _RED = (70, 160, 50), (90, 96, 110), (180, 36, 36)


class Button(NamedTuple):
    x: int
    y: int
    colour: Colour = _GREY

    def covers(self, x: float, y: float) -> bool:
        return abs(x - self.x) <= 60 and abs(y - self.y) <= 20


class Menu(NamedTuple):
    title: str
    background: Colour
    buttons: dict[str, Button]
    is_pop_up: bool = False


MENUS = {
    "loading": Menu("Loading", (16, 20, 30), {}),
    "main_menu": Menu(
        "Hill Climb",
        (30, 70, 130),
        {"Adventure": Button(155, 25), "Race": Button(650, 295, _GREEN)},
    ),
    "vehicle_select": Menu(
        "Choose a car", (110, 70, 30), {"Back": Button(65, 445), "Start": Button(730, 445, _GREEN)}
    ),
    "offer": Menu(
        "Double your coins!",
        (110, 40, 140),
        {"Buy": Button(400, 240, _GREEN), "Skip": Button(400, 300)},
        is_pop_up=True,
    ),
    "offline": Menu("You are offline", (40, 110, 120), {"OK": Button(400, 300)}, is_pop_up=True),
    "touch_to_continue": Menu("Touch to continue", (40, 90, 60), {"Continue": Button(400, 458)}),
    "results": Menu(
        "Results", (50, 50, 96), {"Retry": Button(87, 448), "Next": Button(708, 448, _GREEN)}
    ),
}
NOT_A_ROBOT = Button(400, 260)


@functools.cache
def draw(name: str) -> Array:
    """It is shared, so copy it to draw on it."""
    menu = MENUS[name]
    image = np.full(
        (HEIGHT, WIDTH, 3), (24, 26, 32) if menu.is_pop_up else menu.background, np.uint8
    )
    if menu.is_pop_up:
        _panel(image, (180, 100), (620, 340), menu.background)
    write(image, menu.title, (400, 150), 40)
    for label, button in menu.buttons.items():
        _draw_button(image, label, button)
    return image


def draw_results(distance: int) -> Array:
    image = draw("results").copy()
    for label, value, x in (
        ("Coins", grouped(distance // 5), 307),
        ("Distance", f"{grouped(distance)}m", 518),
    ):
        write(image, label, (x, 285), 18)
        write(image, value, (x, 323), 22, YELLOW)
    return image


def with_driver_down(scene: Array) -> Array:
    _panel(scene, (200, 90), (600, 190), _RED)
    write(scene, "DRIVER DOWN", (400, 140), 44)
    return scene


def with_verification(screen: Array) -> Array:
    """The profile does not know this one, on purpose."""
    image: Array = screen // 3
    _panel(image, (230, 120), (570, 320), (225, 228, 232))
    write(image, "Are you a person?", (400, 175), 28)
    _draw_button(image, "I am", NOT_A_ROBOT)
    return image


def with_dialog(screen: Array, title: str) -> Array:
    _panel(screen, (230, 120), (570, 320), (225, 228, 232))
    write(screen, title, (400, 200), 28)
    return screen


def _draw_button(image: Array, label: str, button: Button) -> None:
    x, y, colour = button
    _panel(image, (x - 60, y - 20), (x + 60, y + 20), colour)
    write(image, label, (x, y), 20)


def _panel(image: Array, corner: tuple[int, int], opposite: tuple[int, int], fill: Colour) -> None:
    cv2.rectangle(image, corner, opposite, fill, -1)
    cv2.rectangle(image, corner, opposite, WHITE, 2)
