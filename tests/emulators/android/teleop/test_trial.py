"""Trial episodes and recordings on a virtual device, with no page."""

import contextlib

import numpy as np

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.touch import Stroke
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls, Waiter
from rollcast.emulators.android.teleop.takeover import Takeover
from rollcast.emulators.android.teleop.trial import trial_episode
from rollcast.emulators.worlds import lanes
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.data.spec import DEFAULT_POLICY
from tests.devices import hillclimb
from tests.lab import until


def test_a_swipe_changes_the_lane_in_the_second_game(rack):
    system.restart(adb := rack.device(), lanes.PACKAGE, "")
    assert system.app_in_front(adb) == lanes.PACKAGE
    with contextlib.closing(Device(adb, AndroidSettings(), 0.1)) as device:

        def swipe_up():
            adb.check("input tap 400 335")
            device.touch.stroke(Stroke((0.7, 0.8), (0.7, 0.4), 0, 0.2), [], Waiter().wait)
            return device.frame().image[160, 120].min() > 180  # the runner, in the top lane

        assert until(swipe_up)


def test_a_trial_keeps_its_result_when_the_way_back_to_play_fails(rack, tmp_path):
    edits = [("max_steps = 3000", "max_steps = 3"), ('taps = ["continue"]', "taps = []")]
    game = Game(hillclimb(tmp_path, *edits, ("stuck_after = 10", "stuck_after = 5")), Config())
    steps = []
    with contextlib.closing(Device(rack.device(), AndroidSettings(), 0.1)) as device:
        controls = DeviceControls(device, game.screen_reader, Waiter())

        def attempt():
            """On a slow machine, a menu can outlast `stuck_after` too."""
            steps.clear()
            words = trial_episode(game, controls, lambda _, step, __: steps.append(step))
            return steps and words

        verdict = until(attempt)
    assert steps == [1, 2, 3]
    assert "ended by time" in verdict
    assert "stuck on the screen touch_to_continue" in verdict


def test_an_unfinished_recording_without_a_touch_is_not_kept(tmp_path):
    game, takeover = Game(hillclimb(tmp_path), Config()), Takeover(lambda npz: None)
    rows = np.zeros(4, row_dtype(game.spec.policies[DEFAULT_POLICY]))
    rows["end"][-1] = End.TRUNCATED
    takeover.save(rows, game)
    assert takeover.recorded == 0
    rows["action"][2] = 1
    takeover.save(rows, game)
    assert takeover.recorded == 1
