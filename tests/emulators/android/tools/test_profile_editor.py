import shutil

import pytest

from rollcast.emulators.android.game.profile_file import profile_of
from rollcast.emulators.android.tools.profile_editor import Edit, ProfileEditor
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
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
    editor.edit(Edit(verb="button", name="horn", region=(10, 10, 2, 2)))
    editor.save()
    editor.edit(Edit(verb="button", name="lamp", region=(20, 20, 2, 2)))
    write_by_hand(folder, "after an edit")
    with pytest.raises(UserError, match="has been changed since it was opened"):
        editor.save()
    text = (folder / "profile.toml").read_text()
    assert all(words in text for words in ("before an edit", "horn", "after an edit"))


def test_a_number_is_removed_with_its_samples_unless_the_profile_needs_it(editor, folder):
    editor.edit(Edit(verb="readout", name="spare", region=(245, 425, 110, 25)))
    editor.edit(Edit(verb="digits", name="spare", text="3058m"))
    editor.save()
    editor.edit(Edit(verb="readout", name="spare", removes=True))
    with pytest.raises(UserError, match="distance"):
        editor.edit(Edit(verb="readout", name="distance", removes=True))
    editor.save()
    saved = GameFiles.read(folder)
    assert [*profile_of(saved).readouts] == ["distance", "fuel"]
    assert not saved.under("readouts/spare")
