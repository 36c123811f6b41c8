import shutil

import numpy as np
import pytest

from rollcast.emulators.android.game.profile_file import profile_of
from rollcast.emulators.android.tools.profile_editor import ProfileEditor
from rollcast.emulators.android.tools.profile_edits import (
    Digits,
    Pace,
    Place,
    Removal,
    RewardTerm,
    ScreenRole,
    ScreenSample,
    Start,
    Termination,
    TimeLimit,
)
from rollcast.emulators.android.vision.pictures import as_png
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
from tests.devices import hillclimb
from tests.lab import ROOT


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "tests" / "fixtures" / "profile-format-1", tmp_path / "mine")


@pytest.fixture
def editor(folder):
    editor = ProfileEditor(lambda: str(folder), lambda files: None)
    editor.load_screenshot(bytearray((folder / "frame.png").read_bytes()))
    return editor


def write_by_hand(folder, comment):
    with (folder / "profile.toml").open("a") as file:
        file.write(f"\n# {comment}\n")


def test_what_is_written_by_hand_is_never_overwritten(editor, folder):
    write_by_hand(folder, "before an edit")
    editor.edit(Place(verb="button", name="horn", region=(10, 10, 2, 2)))
    editor.save()
    editor.edit(Place(verb="button", name="lamp", region=(20, 20, 2, 2)))
    write_by_hand(folder, "after an edit")
    with pytest.raises(UserError, match="has been changed since it was opened"):
        editor.save()
    text = (folder / "profile.toml").read_text()
    assert all(words in text for words in ("before an edit", "horn", "after an edit"))


def test_a_number_is_removed_with_its_samples_unless_the_profile_needs_it(editor, folder):
    editor.edit(Place(verb="number", name="spare", region=(245, 425, 110, 25)))
    editor.edit(Digits(name="spare", text="3058m"))
    editor.save()
    editor.edit(Removal(kind="readout", name="spare"))
    with pytest.raises(UserError, match="distance"):
        editor.edit(Removal(kind="readout", name="distance"))
    editor.save()
    saved = GameFiles.read(folder)
    assert [*profile_of(saved).readouts] == ["distance", "fuel"]
    assert not saved.under("readouts/spare")


def test_a_game_that_waits_for_each_move_is_never_frozen_or_covered(editor, folder):
    editor.edit(Pace(period=0.5, waits=True))
    editor.edit(Termination(signal="distance_idle", side="above", bound=10))
    editor.save()
    profile = profile_of(GameFiles.read(folder))
    assert (profile.play.period, profile.play.frozen_after) == (0.5, 0)
    assert not profile.play.looks_for_dialogs
    assert profile.termination[-1].reason == "stuck"


def lines(editor, group):
    return [line.text for line in editor.state().outline if line.group == group]


def test_rewards_and_endings_are_added_to_those_of_the_file_and_removed(editor, folder):
    before = profile_of(GameFiles.read(folder))
    editor.edit(RewardTerm(source="signal", name="fuel_change", weight=2))
    editor.edit(Termination(signal="distance_idle", side="above", bound=8))
    editor.edit(TimeLimit(steps=66))
    assert lines(editor, "rewards")[-1] == "2 × fuel_change"
    assert "when distance_idle is above 8, for 3 steps" in lines(editor, "endings")
    editor.edit(Removal(kind="reward", name=str(len(before.reward))))
    editor.save()
    after = profile_of(GameFiles.read(folder))
    assert after.reward == before.reward
    assert after.termination[:-1] == before.termination
    assert after.play.max_steps == 66


def test_one_mistyped_sample_is_removed_and_the_profiles_own_file_cannot_be(editor):
    editor.edit(Place(verb="number", name="spare", region=(245, 425, 110, 25)))
    editor.edit(Digits(name="spare", text="3056"))
    editor.edit(Removal(kind="sample", name="readouts/spare/1=3056.png"))
    assert [each for each in lines(editor, "readouts") if "spare" in each] == ["spare: a number"]
    with pytest.raises(UserError, match="no sample"):
        editor.edit(Removal(kind="sample", name="profile.toml"))


def test_edits_and_a_discard_are_undone_in_turn(editor):
    saved = editor.state().outline
    editor.edit(Place(verb="bar", name="health", region=(10, 10, 100, 10)))
    with pytest.raises(UserError, match="where the game is played"):
        editor.edit(ScreenRole(name="racing", role="ending"))
    editor.discard()
    editor.undo()
    assert "health: a bar" in lines(editor, "readouts")
    editor.undo()
    state = editor.state()
    assert (state.outline, state.is_saved, state.can_undo) == (saved, True, False)


def test_a_reward_is_added_and_removed_without_losing_the_comments_on_others(tmp_path, folder):
    hillclimb(game := tmp_path / "game")
    editor = ProfileEditor(lambda: str(game), lambda files: None)
    editor.load_screenshot(bytearray((folder / "frame.png").read_bytes()))
    editor.edit(RewardTerm(source="signal", name="fuel", weight=2))
    editor.edit(Termination(signal="fuel_change", side="below", bound=-0.5))
    editor.edit(Removal(kind="reward", name="1"))
    editor.save()
    text = (game / "profile.toml").read_text()
    assert all(comment in text for comment in ("# metres gained", "# a crash", "# an empty tank"))
    assert "# speed" not in text
    assert profile_of(GameFiles.read(game)).termination[-1].steps == 1  # a change lasts no longer


def test_a_profile_begun_on_the_launcher_turns_once_it_is_blank_and_can_be_opened_again(
    tmp_path, folder, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    frame = bytearray((folder / "frame.png").read_bytes())
    editor = ProfileEditor(lambda: "", lambda files: None)
    editor.load_screenshot(bytearray(as_png(np.zeros((800, 480, 3), np.uint8))))
    editor.edit(Start(name="new", package="com.example.game"))
    editor.edit(ScreenSample(name="home"))
    editor.load_screenshot(frame)
    with pytest.raises(UserError, match="The picture is 800×480"):
        editor.edit(Place(verb="button", name="gas", region=(1, 1, 1, 1)))
    editor.undo()
    assert editor.state().size == (800, 480)

    editor.edit(ScreenSample(name="misnamed"))
    editor.edit(Place(verb="number", name="metres", region=(245, 425, 110, 25)))
    editor.edit(Digits(name="metres", text="3058"))
    editor.edit(Removal(kind="screen", name="misnamed"))
    editor.save()
    later = ProfileEditor(lambda: "", lambda files: None)
    later.load_screenshot(frame)
    later.edit(Start(name="new", package=""))
    assert lines(later, "readouts") == ["metres: a number", "metres taught as 3058"]
