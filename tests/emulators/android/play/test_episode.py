"""How an episode on a device ends, given the screens that follow play."""

import time
import types

import numpy as np
import pytest

from rollcast.emulators.android.device.system import FULL_SCREEN_NOTICE
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Waiter
from rollcast.emulators.android.play.episode import CutShort, DeviceEpisode
from rollcast.emulators.android.play.navigator import Navigator, NeedsPerson
from rollcast.emulators.android.virtual.options import Options
from rollcast.emulators.android.virtual.phone import Phone
from rollcast.emulators.pool import StepType
from rollcast.emulators.worlds.hillclimb.app import App
from rollcast.shared.config import layers
from rollcast.shared.protocol.status import DeviceStatus
from tests.devices import hillclimb


class Slides:
    """A device that shows each screen for one frame, and then stays on the last."""

    def __init__(self, *screens):
        self._screens, self._app = list(screens), App(np.random.default_rng(0), 0)
        self.touch = types.SimpleNamespace(hold=lambda *_: None)

    def frame(self, *_):
        self._shown = self._screens.pop(0) if self._screens else self._shown
        self._app.screen, _, seconds = self._shown.partition(" covered for ")
        image = self._app.draw().copy()
        if seconds:
            time.sleep(float(seconds))
            image[220:320, 230:570] = 235
        return types.SimpleNamespace(image=image, arrived=0)


def facing(folder, *screens):
    android = {"android.profile": str(folder), "android.virtual": 1}
    config = layers.resolve({"env.id": "android"} | android)
    game = Game(
        hillclimb(folder, ("grace = 1", "grace = 0"), ("unknown_after = 4", "unknown_after = 3")),
        config,
    )
    return game, DeviceControls(Slides(*screens), game.screen_reader, Waiter())


def step_through(folder, *screens):
    game, controls = facing(folder, "racing", *screens)
    return DeviceEpisode(
        game, controls, controls.look(), DeviceStatus(name="a"), lambda *_: None
    ).next()


@pytest.mark.parametrize(
    ("screens", "reward"),
    [
        (["driver_down"], -5),
        (["driver_down", "touch_to_continue"], -5),
        (["loading", "driver_down", "touch_to_continue", "results"], -5),
        (["touch_to_continue"], 0),
        (["racing covered for 0.25"] * 4 + ["driver_down"], -5),
    ],
)
def test_the_first_ending_gives_the_reward_however_briefly_it_shows(tmp_path, screens, reward):
    step = step_through(tmp_path, *screens)
    assert (step.step_type, step.reward) == (StepType.TERMINATED, reward)


def test_one_frame_of_an_ending_that_leads_to_none_ends_nothing(tmp_path):
    assert step_through(tmp_path, "driver_down", "racing").step_type == StepType.MIDDLE
    with pytest.raises(CutShort):
        step_through(tmp_path, "driver_down", "offer")


def test_an_ending_behind_a_dialog_is_left_to_a_person(tmp_path):
    with pytest.raises(NeedsPerson):
        step_through(tmp_path, *["racing covered for 0.25"] * 7, "driver_down covered for 0.25")


def test_a_dialog_that_is_over_play_from_the_start_is_not_touched(tmp_path):
    _, controls = facing(tmp_path, "racing covered for 0.1")
    controls.device.touch = None  # so that any touch raises
    with pytest.raises(NeedsPerson, match="over the game"):
        Navigator(controls, lambda: None).to_play()


def test_a_banner_over_play_is_timed_from_when_it_appears(tmp_path):
    splash, banner = "main_menu covered for 3.2", "racing covered for 0"
    _, controls = facing(tmp_path, "loading", splash, banner, banner, banner, "racing")
    assert Navigator(controls, lambda: None).settled().screen == "racing"


def test_lifting_a_finger_from_the_pedal_does_not_dismiss_the_crash_screen():
    phone = Phone(Options())
    phone.settings[FULL_SCREEN_NOTICE] = "confirmed"
    phone.launch()
    phone.app.screen = "racing"
    phone.touch(0, 750, 430)
    phone.app.screen = "driver_down"
    phone.app.advance = lambda now: None  # or a stalled machine would let the screen time out
    phone.lift()
    assert phone.app.screen == "driver_down"
    phone.touch(0, 50, 50)
    phone.lift()
    assert phone.app.screen == "touch_to_continue"
