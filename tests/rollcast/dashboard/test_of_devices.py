"""The dashboard in real Chromium, on virtual devices behind a real adb server."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from rollcast.broker.storage.tables import read_rows
from rollcast.emulators.android.game.profile_file import profile_of
from rollcast.shared.android_profiles.files import GameFiles
from tests.devices import hillclimb, launch, tell
from tests.lab import ROOT, until
from tests.rollcast.dashboard.pages import Board, button, on_picture, pressed

WIDE, UPRIGHT = (800, 480), (480, 800)
FRAME = ROOT / "tests" / "fixtures" / "profile-format-1" / "frame.png"  # it shows 3058m


def enlarged(board, chromium, size=WIDE, **options):
    tab = board.tab(chromium, **options)
    tab.locator(".tile").click()
    shows(tab, size)
    return tab


def shows(tab, size):
    expect(tab.locator("#closeup-stage img")).to_have_js_property("naturalWidth", size[0])
    expect(tab.locator("#closeup-stage img")).to_be_visible()


def take_over(tab):
    button(tab, "Take over").click()
    expect(tab.locator("#closeup-facts")).to_contain_text("taken over")


def hide(tab, is_hidden):
    """A headless browser has no tab to put in front of it."""
    tab.evaluate(
        """value => {
            Object.defineProperty(document, "hidden", { value, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        is_hidden,
    )


def of_devices(lab, rack, adb, *arguments):
    flags = ["--devices", f"--serial={adb.serial}", "--http=127.0.0.1:0"]
    return Board(lab.start("dashboard", *arguments, *flags, variables=rack.variables))


def is_near(held, pixel, size):
    """`held` is in the game's 800 by 480, whichever way the screen is turned."""
    return held == [pytest.approx((pixel[0] * 800 / size[0], pixel[1] * 480 / size[1]), abs=4)]


@pytest.mark.parametrize("capture", ["scrcpy", "raw"])
def test_a_tap_lands_on_its_spot_at_any_window_size_and_rotation(lab, rack, chromium, capture):
    adb = rack.device()
    fingers = rack.fingers(adb)
    board = of_devices(lab, rack, adb, "hillclimb", f"--set=android.capture={capture}")
    tab = enlarged(board, chromium, UPRIGHT)
    take_over(tab)
    for size, pixel in ((UPRIGHT, (100, 650)), (WIDE, (620, 95))):
        shows(tab, size)
        for width, height in ((1400, 600), (390, 780)):
            tab.set_viewport_size({"width": width, "height": height})
            with pressed(tab, *on_picture(tab, "#closeup-stage", size, pixel)):
                assert is_near(until(fingers), pixel, size)
                tab.mouse.move(*on_picture(tab, "#closeup-stage", size, (300, 120)))
                until(lambda size=size: is_near(fingers(), (300, 120), size))
            until(lambda: not fingers())
        if size == UPRIGHT:
            button(tab, "Restart the game").click()  # which turns the screen

    tab.keyboard.down("ArrowRight")
    assert is_near(until(fingers), (750, 430), WIDE)
    tab.close()
    until(lambda: not fingers(), "the finger of a closed page to be lifted")
    assert not board.faults


def test_a_readout_a_button_and_a_screen_are_calibrated_with_the_mouse(lab, rack, chromium):
    launch(adb := rack.device())
    board = of_devices(lab, rack, adb)
    tab = enlarged(board, chromium)
    expect(button(tab, "Record")).to_be_disabled()
    button(tab, "Calibrate").click()
    tab.get_by_label("Its name").fill("mine")
    tab.get_by_label("The game's package").fill("not a package")
    button(tab, "Start").click()
    expect(tab.locator("#profile-editor .problem")).to_contain_text("com.example.game")
    tab.get_by_label("The game's package").fill("org.rollcast.hillclimb")
    button(tab, "Start").click()
    expect(tab.locator("#editing")).to_be_visible()
    with tab.expect_response("**/calibration/picture"):
        tab.locator("#file").set_input_files(FRAME)

    def drag(start, end):
        with pressed(tab, *on_picture(tab, "#profile-editor-stage", WIDE, start)):
            tab.mouse.move(*on_picture(tab, "#profile-editor-stage", WIDE, end))

    tab.get_by_label("Screen", exact=True).fill("playing")
    button(tab, "Learn it").click()
    expect(tab.locator("#screen-seen")).to_have_text("playing")
    tab.locator("#place input[name=name]").fill("distance")
    drag((245, 425), (355, 450))
    expect(tab.locator("#readings")).to_contain_text("distance: unread")
    tab.get_by_placeholder("the number shown").fill("3058m")
    button(tab, "Teach").click()
    expect(tab.locator("#readings")).to_contain_text("distance: 3058")
    expect(tab.locator("#lacks")).to_contain_text("the digits 1 2 4 6 7 9")

    tab.get_by_label("Kind").select_option("button")
    tab.locator("#place input[name=name]").fill("gas")
    drag((600, 300), (600, 300))
    expect(tab.locator("#profile-editor .mark.button")).to_have_text(["gas"])
    with tab.expect_response("**/calibration/edit"):
        drag((600, 300), (750, 430))
    tab.locator("#place input[name=name]").fill("astray")
    drag((100, 100), (100, 100))
    expect(tab.locator("#profile-editor .mark.button")).to_have_text(["gas", "astray"])
    button(tab, "Remove astray: a button").click()
    expect(tab.locator("#profile-editor .mark.button")).to_have_text(["gas"])
    button(tab, "Place").click()
    expect(tab.locator("#profile-editor .problem")).to_contain_text("type its four numbers")
    assert not (lab.folder / "profiles").exists()
    button(tab, "Save the profile").click()
    expect(tab.locator("#saved")).to_contain_text("Saved")

    saved = GameFiles.read(lab.folder / "profiles" / "mine")
    assert profile_of(saved).readouts["distance"].region == pytest.approx(
        (245, 425, 110, 25), abs=1
    )
    assert profile_of(saved).buttons["gas"] == pytest.approx((750, 430), abs=2)
    [seen] = lab.json("android", "read", "mine", FRAME, "--json")["images"]
    assert (seen["screen"], seen["readings"]["distance"]["value"]) == ("playing", 3058)
    assert "Warning" not in board.process.output
    assert not board.faults

    with tab.expect_response("**/calibration/edit"):
        drag((100, 100), (100, 100))
    board.process.terminate()
    board.process.says("were not saved")
    assert "astray" in profile_of(GameFiles.read(lab.folder / "profiles/mine-unsaved-1")).buttons


def test_the_page_says_who_else_has_a_device_and_what_it_cannot_do(lab, rack, chromium):
    launch(adb := rack.device())
    fingers = rack.fingers(adb)
    (lab.folder / "taken").touch()
    board = of_devices(lab, rack, adb, "hillclimb", "--demos=taken/demos")
    tab, other = enlarged(board, chromium), enlarged(board, chromium)
    take_over(other)
    expect(tab.locator("#shared")).to_be_visible()
    expect(other.locator("#shared")).to_be_hidden()
    other.close()
    expect(tab.locator("#shared")).to_be_hidden()

    button(tab, "Record").click()
    expect(tab.locator("#note")).to_contain_text("cannot write in taken/demos")
    button(tab, "Restart the game").click()
    expect(tab.locator("#closeup-stage")).to_be_focused()
    shows(tab, WIDE)
    tab.keyboard.down("2")
    until(fingers)
    button(tab, "Calibrate").click()
    tab.keyboard.up("2")
    until(lambda: not fingers(), "a key that is let go in another dialog to be lifted")

    tell(adb, "fault offline 600")
    tab.keyboard.press("Escape")
    expect(tab.locator("#closeup-stage")).to_contain_text("not connected", use_inner_text=True)
    button(tab, "Calibrate").click()
    expect(tab.locator("#profile-editor-stage")).to_contain_text("not connected")
    assert not board.faults


def test_a_person_rescues_a_runs_device_records_on_it_and_hands_it_back(lab, rack, chromium):
    adb = rack.device()
    fingers = rack.fingers(adb)
    hillclimb(lab.folder / "game", ("max_steps = 3000", "max_steps = 40"))
    settings = [f"android.devices={adb.serial}", "android.profile=game", "eval.interval=0"]
    flags = ["hillclimb-android", *(f"--set={each}" for each in settings)]
    lab.start("broker", *flags, f"--run-dir={lab.run_dir}").says("Listening on")
    learner = lab.member("learner", "both")
    lab.member("actor", variables=rack.variables)
    lab.when(lambda status: status.env_steps)
    learner.terminate()  # a real-time actor plays on without it
    board = Board(lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0"))
    tab = board.tab(chromium)
    expect(tab.locator(".tile .legend")).to_contain_text(re.compile(r"distance \d+"))

    tell(adb, "fault verify")
    expect(tab.locator(".tile .pill")).to_have_text("needs you")
    expect(tab.locator("#events")).to_contain_text("is parked")
    tab.locator(".tile").click()
    button(tab, "Restart the game").click()
    expect(tab.locator("#closeup-facts")).to_contain_text("playing")

    button(tab, "Record").click()
    expect(tab.locator("#closeup-facts")).to_contain_text("taken over")
    steps, demos = lab.status().env_steps, lab.run_dir / "demos"

    def play():
        """The agent may have been between two races."""
        [screen] = tab.locator("#closeup .mark.whole").all_inner_texts()
        taps = profile.screens[screen].taps if screen in profile.screens else ()
        for name in taps:
            if name in profile.buttons:
                tab.mouse.click(*on_picture(tab, "#closeup-stage", WIDE, profile.buttons[name]))
            else:
                tab.keyboard.press("Backspace")
        tab.keyboard.press("2", delay=500)
        return len(list(demos.glob("*.npz"))) >= 3

    profile = profile_of(GameFiles.read(lab.folder / "game"))
    until(play)
    assert lab.status().env_steps > steps + 20
    assert any(row.get("info.corrections") for row in read_rows(lab.run_dir / "episodes.csv"))

    def the_agent_plays():
        lab.when(lambda status: status.devices[0].activity == "playing")

    button(tab, "Hand back").click()
    the_agent_plays()

    take_over(tab)
    lab.when(lambda status: status.devices[0].activity == "taken over")
    tab.clock.install()
    hide(tab, True)
    tab.clock.fast_forward(30_000)  # a page that is forgotten hands the device back
    the_agent_plays()
    hide(tab, False)

    take_over(tab)
    tab.keyboard.down("1")
    until(lambda: is_near(fingers(), (55, 420), WIDE))
    lab.when(lambda status: status.devices[0].activity == "taken over")
    board.process.kill()
    the_agent_plays()
    lab.call("stop", lab.run_dir)

    cloned = lab.json(
        "pretrain", *flags, f"--demos={demos}", "--updates=2", "--run-dir=c", "--json"
    )
    assert cloned["episodes"] >= 3
    assert any((np.load(path)["action"] == 1).any() for path in demos.glob("*.npz"))
    assert not board.faults
