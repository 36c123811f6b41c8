"""A new user teaches rollcast a game from screenshots."""

import json
import subprocess
import sys

from rollcast.emulators.android.game.profile_file import profile_of
from rollcast.emulators.android.vision.pictures import as_png, load, resized
from rollcast.emulators.worlds.hillclimb import hud, menus
from rollcast.shared.android_profiles.files import GameFiles
from tests.devices import hillclimb, launch
from tests.emulators.android.calibrated import DISTANCES, race_at, screens
from tests.lab import until

ONE_DEVICE = "--set=android.virtual=1"


def shot(lab, name, image):
    (lab.folder / name).write_bytes(as_png(image))
    return name


def digits(lab):
    return [
        f"{shot(lab, f'race {n}.png', hud.draw(race_at(n, seed)))}={n}"
        for seed, n in enumerate(DISTANCES)
    ]


def calibrate(lab, *arguments, **options):
    return lab.call("android", "calibrate", *arguments, **options)


def test_a_new_game_is_taught_and_then_read(lab):
    racing = [shot(lab, f"{n}.png", image) for n, image in enumerate(screens()["racing"])]
    calibrate(lab, "new", "mine", racing[0], "--package=org.rollcast.hillclimb")
    calibrate(lab, "region", "mine", "metres", "245,425,110,25")
    calibrate(lab, "digits", "mine", "metres", *digits(lab))
    calibrate(lab, "screen", "mine", "playing", *racing)
    calibrate(lab, "region", "mine", "playing", "15,378,80,84", "710,388,80,84")
    keys = ["buttons.gas=[750,430]", "actions.coast=[]", 'actions.go=["gas"]']
    assert "- a reward" in calibrate(lab, "set", "mine", *keys)
    refusal = lab.call("train", "--env=android", "--set=android.profile=mine", ONE_DEVICE, code=2)
    assert "- a reward" in refusal
    assert "an ending" in calibrate(lab, "set", "mine", 'reward=[{signal="metres_change"}]')
    assert "It is calibrated." in calibrate(lab, "set", "mine", "play.max_steps=500")

    unseen = shot(lab, "unseen.png", resized(hud.draw(race_at(3_071, seed=20)), (1200, 720)))
    other = shot(lab, "menu.png", menus.draw("main_menu"))
    seen = lab.json("android", "read", "mine", unseen, other, "--json", "--draw=drawn")["images"]
    assert [each["screen"] for each in seen] == ["playing", None]
    assert [each["readings"]["metres"]["reliable"] for each in seen] == [True, False]
    assert seen[0]["readings"]["metres"]["value"] == 3_071
    assert (load(lab.folder / "drawn/unseen-1.png") != load(lab.folder / unseen)).any()

    # A second number in that font, of which one frame is taught.
    calibrate(lab, "region", "mine", "again", "235,420,130,35")
    taught = shot(lab, "few.png", hud.draw(race_at(251, seed=21)))
    assert "It is calibrated." in calibrate(lab, "digits", "mine", "again", f"{taught}=251")
    (seen,) = lab.json("android", "read", "mine", unseen, "--json")["images"]
    assert seen["readings"]["again"]["reliable"]
    assert seen["readings"]["again"]["value"] == 3_071


def test_hcr2_lists_what_it_lacks_and_is_calibrated_in_a_copy_with_its_comments(lab):
    refusal = lab.run("train", "hcr2", code=2)
    assert "3 samples of the screen racing" in refusal
    assert "the digits 0 1 2 3 4 5 6 7 8 9 of the readout distance" in refusal
    assert not (lab.folder / "runs").exists()

    calibrate(lab, "digits", "hcr2", "distance", *digits(lab))
    calibrate(lab, "region", "hcr2", "distance", "240, 425, 120, 25")
    assert "digits 0" not in calibrate(lab, "check", "hcr2", code=2)
    assert "# pedals and dial" in (lab.folder / "profiles/hcr2/profile.toml").read_text()


def test_a_change_that_would_break_the_profile_writes_nothing(lab):
    before = hillclimb(folder := lab.folder / "game").files
    picture = shot(lab, "a.png", hud.draw(race_at(1_274)))
    (lab.folder / "cut.png").write_bytes((lab.folder / picture).read_bytes()[:500])
    for arguments, message in [
        (("region", "game", "distance", "790,425,110,25"), "reaches outside"),
        (("set", "game", "play.perod=1"), "Did you mean period?"),
        (("digits", "game", "distance", f"{picture}=many"), "many"),
        (("digits", "game", "distanse", f"{picture}=1"), "Did you mean distance?"),
        (("screen", "game", "results", picture, "cut.png"), "cut.png is not a whole PNG"),
        (("screen", "game", "../outside", picture), "screens"),
    ]:
        assert message in calibrate(lab, *arguments, code=2)
    after = GameFiles.read(folder).files
    assert {n: d.tobytes() for n, d in after.items()} == {n: d.tobytes() for n, d in before.items()}


def test_a_button_is_found_by_its_picture_at_another_size(lab):
    hillclimb(folder := lab.folder / "game", ("retry = [87, 448]", "retry = [1, 1]"))
    template = shot(lab, "retry.png", resized(menus.draw("results")[424:472, 23:151], (192, 72)))
    calibrate(lab, "element", "game", "retry", template)
    assert "not found" in calibrate(lab, "find", "game", shot(lab, "a.png", hud.draw(race_at(5))))
    calibrate(lab, "find", "game", shot(lab, "b.png", menus.draw_results(12)))
    x, y = profile_of(GameFiles.read(folder)).buttons["retry"]
    assert abs(x - 87) + abs(y - 448) <= 3


def test_a_screen_is_learnt_from_a_device_and_a_number_is_asked_for(lab, rack, monkeypatch):
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(rack.port))
    hillclimb(folder := lab.folder / "game")
    launch(adb := rack.device())
    adb.check("fault verify")

    def screen():
        said = lab.call("android", "read", "game", f"adb:{adb.serial}", "--json")
        return json.loads(said)["images"][0]["screen"]

    until(lambda: screen() is None)
    calibrate(lab, "screen", "game", "verification", f"adb:{adb.serial}")
    assert screen() == "verification"

    picture = shot(lab, "a.png", hud.draw(race_at(3_456)))
    command = [sys.executable, "-P", "-m", "rollcast", "android", "calibrate", "digits"]
    subprocess.run(
        [*command, "game", "distance", picture], input=b"3 456m\n", cwd=lab.folder, check=True
    )
    assert list(folder.glob("readouts/distance/*=3%20456m.png"))
