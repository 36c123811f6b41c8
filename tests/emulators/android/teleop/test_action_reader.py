"""A person's fingers, as a profile's actions."""

import pytest

from rollcast.emulators.android.game.profile import GameProfile
from rollcast.emulators.android.teleop.action_reader import ActionReader

PROFILE = GameProfile.model_validate(
    {
        "package": "a.b",
        "size": [1000, 1000],
        "buttons": {"fire": [900, 900]},
        "gestures": {
            "left": {"start": [500, 500], "end": [300, 500]},
            "up": {"start": [500, 500], "end": [500, 300]},
            "charge": {"start": [100, 100], "hold": 0.3},
        },
        "actions": {"wait": []} | {name: [name] for name in ("fire", "left", "up", "charge")},
    }
)


@pytest.mark.parametrize(
    ("path", "actions"),
    [
        ([(0.88, 0.92), (0.88, 0.92), None], "fire fire wait"),
        ([(0.6, 0.3), (0.5, 0.32), (0.3, 0.32), None], "wait left wait wait"),
        ([(0.4, 0.6), (0.4, 0.5), None, (0.4, 0.6), (0.4, 0.5)], "wait up wait wait up"),
        ([(0.9, 0.5), (0.7, 0.5), (0.88, 0.9), (0.2, 0.9)], "wait left wait wait"),
        ([(0.5, 0.5), (0.7, 0.5)], "wait wait"),
        ([(0.1, 0.12)] * 4, "wait wait charge wait"),
    ],
)
def test_a_button_counts_while_it_is_held_and_a_gesture_once(path, actions):
    reader, names, read = ActionReader(PROFILE), list(PROFILE.actions), []
    for step, spot in enumerate(path):
        reader.feed([spot] if spot else [], now=0.1 * step)
        read.append(names[reader.take()])
    assert read == actions.split()


def test_a_tap_that_is_shorter_than_a_step_counts_once():
    reader, down, read = ActionReader(PROFILE), [(0.9, 0.9)], []
    for step in ([[], [], [], down], [down, [], [], []]):
        for spots in step:
            reader.feed(spots, now=0)
        read.append(reader.take())
    assert read == [1, 0]
