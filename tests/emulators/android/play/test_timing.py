"""The decisions of a real-time step, and of recovery, on a clock that the tests set."""

import numpy as np
import pytest

from rollcast.emulators.android.play.recovery import Escalation
from rollcast.emulators.android.play.timing import FreezeDetector, StepClock
from rollcast.emulators.android.vision.screens import thumbnail
from rollcast.emulators.worlds.hillclimb import hud
from rollcast.emulators.worlds.hillclimb.race import Race


def test_a_late_step_is_made_up_and_a_missed_one_is_counted_but_not_chased():
    clock = StepClock(0.1, now=0)
    seen = [(clock.tick(now, 0), round(clock.due, 3)) for now in (0.1, 0.28, 0.3, 0.75, 0.85)]
    assert seen == [(False, 0.2), (False, 0.3), (False, 0.4), (True, 0.85), (False, 0.95)]


@pytest.mark.parametrize(("frame_seconds", "missed"), [(1 / 15, 0), (0.3, 1_000)])
def test_frames_miss_deadlines_only_if_they_are_really_slower(frame_seconds, missed):
    clock = StepClock(0.066, now=0)
    arrivals = frame_seconds * np.arange(1, 1_001)
    assert sum(clock.tick(now, max(0, now - clock.due)) for now in arrivals) == missed


def test_flicker_is_stillness_and_a_slow_drift_is_not():
    picture = np.full((120, 200, 3), 100, np.uint8)
    freeze_detector = FreezeDetector(picture, now=0)
    assert [freeze_detector.seconds(picture + 10 * n, now=n) for n in (1, 2, 3, 4)] == [1, 2, 0, 1]


@pytest.mark.parametrize("is_covered", [False, True])
def test_a_dialog_over_a_race_is_told_from_a_freeze(is_covered):
    race = Race(0)
    freeze_detector = FreezeDetector(thumbnail(hud.draw(race), (800, 480)), now=0)
    for step in range(60):
        race.advance(0.066, 1)
        image = hud.draw(race)
        if is_covered and step == 59:
            image[120:320, 230:570] = 230
        freeze_detector.seconds(thumbnail(image, (800, 480)), race.seconds)
    assert freeze_detector.came_with_a_jump == is_covered


def test_remedies_grow_stronger_until_one_works():
    escalation = Escalation(can_restart_device=True)
    remedies = ["reconnect", "restart the game", "restart the device", "park", "park"]
    assert [escalation.failed() for _ in remedies] == remedies
    escalation.worked()
    assert escalation.failed() == "reconnect"
    escalation = Escalation(can_restart_device=False)
    assert [escalation.failed() for _ in range(3)] == ["reconnect", "restart the game", "park"]
