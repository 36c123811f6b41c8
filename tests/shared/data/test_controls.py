"""Controls that change places leave the spaces as they were, and are refused all the same."""

import re

import numpy as np
import pytest
from gymnasium import spaces

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.config import layers
from rollcast.shared.data import controls, demonstrations
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.errors import UserError
from tests.devices import hillclimb

ANDROID = layers.resolve({"env.id": "android", "android.profile": "own", "android.virtual": 1})


def browser(**actions):
    game = {"env.id": "browser", "browser.observation": 2, "browser.actions": actions}
    return layers.resolve(game)


TRAINED = browser(gas=[0, 1], jump="flag")


@pytest.mark.parametrize(
    "actions",
    [
        {"jump": "flag", "gas": [0, 1]},
        {"gas": [0, 1], "fire": "flag"},
        {"gas": [0, 1], "jump": [0, 1]},
    ],
    ids=["swapped", "renamed", "of another kind"],
)
def test_a_browser_run_continues_only_with_its_own_controls(actions):
    layers.require_resumable(TRAINED, browser(gas=[0.0, 1.0], jump="flag"))
    with pytest.raises(UserError, match=r'browser\.actions .* gas = \[0.0, 1.0\], jump = "flag"'):
        layers.require_resumable(TRAINED, browser(**actions))


def test_a_policy_may_go_to_a_game_with_other_names_but_not_to_its_own_in_another_order():
    trained = controls.of(TRAINED)
    controls.require_in_order(trained, controls.of(browser(gas=[0, 1], fire="flag")), "run")
    with pytest.raises(UserError, match=r"run has browser\.actions in the order gas, jump"):
        controls.require_in_order(trained, controls.of(browser(jump="flag", gas=[0, 1])), "run")


def test_nor_may_demonstrations(tmp_path):
    spec = describe(spaces.Box(-1, 1, (2,)), spaces.Box(0, 1, (2,)))
    origin = demonstrations.Origin(environment="browser", controls=controls.of(TRAINED))
    rows = np.zeros(3, row_dtype(spec))
    (tmp_path / "a.npz").write_bytes(demonstrations.encode(rows, spec, origin))
    demonstrations.require_in_order(tmp_path, origin.controls)
    with pytest.raises(UserError, match=r"a\.npz has browser\.actions in the order gas, jump"):
        demonstrations.require_in_order(tmp_path, controls.of(browser(jump="flag", gas=[0, 1])))


@pytest.mark.parametrize(
    ("edit", "key"),
    [
        (('gas = ["gas"]\nbrake = ["brake"]', 'brake = ["brake"]\ngas = ["gas"]'), "actions"),
        (('gas = ["gas"]', 'gas = ["brake"]'), "actions"),
        (("distance_idle", "fuel_idle"), "observation.signals"),
    ],
)
def test_an_android_run_continues_only_with_its_profiles_actions_and_signals(tmp_path, edit, key):
    hillclimb(tmp_path / "copy")
    trained = controls.of_run(ANDROID, tmp_path / "copy")
    recalibrated = hillclimb(tmp_path / "own", ("[750, 430]", "[740, 420]"))
    controls.require_same(trained, controls.of(ANDROID, recalibrated))
    with pytest.raises(UserError, match=re.escape(f"the profile's {key} cannot change")):
        controls.require_same(trained, controls.of(ANDROID, hillclimb(tmp_path / "own", edit)))


def test_a_runs_copy_in_an_old_encoding_does_not_stand_in_the_way_of_its_original(tmp_path):
    hillclimb(tmp_path)
    (tmp_path / "profile.toml").write_text("# été", "cp1252")
    assert controls.of_run(ANDROID, tmp_path) == {}
