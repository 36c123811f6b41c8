"""A dialog is told from play."""

import cv2
import numpy as np
import pytest

from rollcast.emulators.android.play.overlays import OverlayDetector, panel_in
from rollcast.emulators.android.vision.screens import thumbnail
from rollcast.emulators.worlds.hillclimb import hud, menus
from rollcast.emulators.worlds.hillclimb.race import Race


def drive(race, pedal=1, box=None):
    race.advance(0.066, pedal)
    image = hud.draw(race)
    if box:
        image[box] = 235
    return thumbnail(image, (800, 480))


SAMPLES = [drive(Race(9))]


@pytest.mark.parametrize("seed", range(3))
def test_play_is_never_taken_for_a_dialog(seed):
    race = Race(seed)
    detector, suspect = OverlayDetector(drive(race), SAMPLES), None
    for pedal in np.random.default_rng(seed).choice([1, 1, 1, 0, -1], 30).repeat(6):
        small = drive(race, pedal)
        assert not (suspect and suspect.stands_in(small))
        suspect = detector.suspect(small)


@pytest.mark.parametrize("box", [np.s_[120:320, 230:570], np.s_[60:150, 280:520]])
def test_a_dialog_is_noticed_at_once_while_the_race_goes_on_behind_it(box):
    race = Race(0)
    detector = OverlayDetector(drive(race), SAMPLES)
    for _ in range(50):
        detector.suspect(drive(race))
    overlay = detector.suspect(drive(race, box=box))
    assert all(overlay.stands_in(drive(race, box=box)) for _ in range(10))
    for part in (np.s_[4:-4, 4:-4], np.s_[:]):  # what it shows changes, or another replaces it
        changed = drive(race, box=box)
        changed[overlay.box][part] = 0
        assert not overlay.is_gone_from(changed)
    assert overlay.is_gone_from(drive(race))


def under_a_dialog(race, opacity):
    race.advance(0.066, 1)
    image = hud.draw(race)
    whole = menus.with_dialog(image.copy(), "Rate this game")
    return thumbnail(cv2.addWeighted(whole, opacity, image, 1 - opacity, 0), (800, 480))


@pytest.mark.parametrize("steps", [2, 5, 15])
def test_a_dialog_that_fades_in_is_noticed(steps):
    race = Race(0)
    detector = OverlayDetector(drive(race), SAMPLES)
    for opacity in [0] * 30 + [*np.linspace(0, 1, steps + 1)]:
        detector.suspect(under_a_dialog(race, opacity))
    overlay = detector.suspect(under_a_dialog(race, 1))
    assert overlay.stands_in(under_a_dialog(race, 1))
    assert not overlay.is_gone_from(under_a_dialog(race, 1))
    assert overlay.is_gone_from(drive(race))


def test_a_panel_that_the_samples_of_play_have_is_part_of_the_game():
    covered = under_a_dialog(Race(0), 1)
    assert panel_in(covered, SAMPLES)
    assert not panel_in(covered, [*SAMPLES, under_a_dialog(Race(1), 1)])
