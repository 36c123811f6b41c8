"""A profile's file, and what it makes of frames and readings."""

import re

import av
import numpy as np
import pytest

from rollcast.emulators.android.game.profile import GameProfile
from rollcast.emulators.android.game.profile_file import profile_of
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.game.task import Task, TaskState
from rollcast.emulators.android.teleop.action_reader import ActionReader
from rollcast.emulators.android.virtual.scrcpy_server import VideoEncoder
from rollcast.emulators.android.vision.pictures import resized
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.emulators.android.vision.screens import ScreenModel, thumbnail
from rollcast.emulators.worlds.hillclimb import hud, menus
from rollcast.emulators.worlds.hillclimb.race import Race
from rollcast.shared.android_profiles import files
from rollcast.shared.errors import UserError
from tests.devices import hillclimb
from tests.emulators.android import calibrated
from tests.lab import ROOT

FRAME = np.zeros((480, 800, 3), np.uint8)


@pytest.fixture(scope="module")
def screen_reader():
    return ScreenReader(files.load("hillclimb"))


def sure(distance, fuel=1.0, confidence=1.0):
    return {"distance": Reading(distance, confidence), "fuel": Reading(fuel, 1)}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("max_steps", "max_step"), "unknown key play.max_step. Did you mean max_steps?"),
        (('["retry"]', '["rerty"]'), "screens.results.taps names 'rerty', which is unknown. Did"),
        (("[750, 430]", "[850, 430]"), "buttons.gas reaches outside the size, 800×480."),
        (("[245, 425, 110, 25]", "[245, 425]"), "readouts.distance.region has too few numbers."),
        (("period = 0.066", "period = true"), "play.period cannot be True."),
        (("distance_idle", "speed"), "observation.signals names 'speed'"),
        (("ramp = [0, 30]", "ramp = [3, 3]"), "reward: `ramp` needs two different numbers."),
        (("format = 1", "format = 2"), "format version 2, and this rollcast reads up to 1"),
        (('"org.rollcast.hillclimb"', '"a.b; reboot"'), "package cannot be 'a.b; reboot'."),
        (("[play]", "[play]\ngrace = 2"), "Cannot overwrite a value (at line 12"),
        (("[play]", "[play" + ".a" * 9_000 + "]"), "nested 32 deep"),
        (("format = 1", "format = 0x" + "f" * 9_000), "may have 300 digits"),
    ],
)
def test_a_mistake_is_named_by_its_key(tmp_path, edit, message):
    with pytest.raises(UserError, match=re.escape(message)):
        profile_of(hillclimb(tmp_path, edit))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_a_profile_in_another_encoding_is_left_alone_and_opens_once_it_is_utf8(lab, encoding):
    folder, path = lab.folder / "game", lab.folder / "game/profile.toml"
    hillclimb(folder)
    text = "# été\n" + path.read_text("utf-8")
    path.write_text(text, encoding)
    for command in (["check", folder], ["set", folder, "play.grace=1"]):
        assert f"{path} is not UTF-8" in lab.call("android", "calibrate", *command, code=2)
    assert path.read_text(encoding) == text

    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert "is calibrated" in lab.call("android", "calibrate", "set", folder, "play.grace=1")
    assert path.read_text("utf-8").startswith("# été\n")


def test_the_manual_names_every_key():
    schema = GameProfile.model_json_schema()
    manual = (ROOT / "docs/guides/android/profiles.md").read_text()
    keys = {key for each in (schema, *schema["$defs"].values()) for key in each["properties"]}
    assert [key for key in sorted(keys) if not re.search(rf"[`\[.]{key}[`\].]", manual)] == []


def test_hcr2_has_the_task_that_is_tested_here():
    ours, theirs = (profile_of(files.load(name)) for name in ("hillclimb", "hcr2"))
    for key in ("buttons", "actions", "readouts", "observation", "reward", "termination"):
        assert getattr(ours, key) == getattr(theirs, key)


def test_rewards_are_those_worked_by_hand():
    task_state = TaskState(Task(files.load("hcr2")), sure(0, 0.2), now=0)
    # 3 m in 0.1 s is 30 m/s.
    assert task_state.advance(FRAME, sure(3, 0.2), 0.1) == pytest.approx(3 + 0.1)
    assert task_state.advance(FRAME, sure(3, 0.15), 0.2) == pytest.approx(0.05 - 0.0125)
    assert task_state.advance(FRAME, sure(3, 1.0), 1.0) == pytest.approx(0.5 - 0.1)
    assert task_state.observe(FRAME)["signals"] == pytest.approx([1, 0.003, 0, 0.85, 0, 0.09])
    assert (task_state.reward_on("driver_down"), task_state.reward_on("results")) == (-5, 0)


def test_a_distance_that_is_unsure_has_fallen_or_has_leapt_does_not_count():
    task_state = TaskState(Task(files.load("hcr2")), sure(700), now=0)
    readings = [sure(4), sure(6, confidence=0.84), sure(3), sure(20), sure(None), sure(20)]
    seen = []
    for step, reading in enumerate(readings, start=1):
        task_state.advance(FRAME, reading, step / 10)
        seen.append((task_state.signals["distance"], task_state.trackers["distance"].misses))
    assert seen == [(4, 0), (4, 1), (4, 2), (4, 3), (4, 4), (20, 0)]


def test_a_race_that_is_joined_in_the_middle_is_not_paid_for_its_start():
    task_state = TaskState(Task(files.load("hcr2")), sure(500), now=0)
    rewards = [task_state.advance(FRAME, sure(500 + step), step / 10) for step in range(1, 200)]
    assert max(rewards) < 1.1
    assert task_state.info["distance"] == 699


def test_an_empty_tank_terminates_but_a_dial_that_was_never_read_does_not():
    unread = sure(0) | {"fuel": Reading(0, 0)}
    task_state, ended = TaskState(Task(files.load("hcr2")), unread, now=0), []
    for step, reading in enumerate(
        [unread] * 4 + [sure(0, 0.01)] + [unread] * 3 + [sure(0, 0.01)] * 2
    ):
        task_state.advance(FRAME, reading, step / 10)
        ended.append(task_state.is_terminated)
    assert ended == [False] * 9 + [True]


def test_a_readout_and_a_reward_may_be_functions_beside_the_profile(tmp_path):
    (tmp_path / "own.py").write_text(
        "def light(crop): return crop.mean(), 0.9\n"
        "def bonus(signals, frame): return 10 * signals['light_change']\n"
    )
    more = (
        '[readouts.light]\nkind = "function"\nfunction = "own.py:light"\nregion = [0, 0, 9, 9]\n'
        '[[reward]]\nfunction = "own.py:bonus"\n[observation]'
    )
    game = hillclimb(tmp_path, ("[observation]", more))
    light = ScreenReader(game).read("light", FRAME + 7)
    assert light == (7, 0.9)
    task_state = TaskState(Task(game), sure(0) | {"light": Reading(5, 1)}, now=0)
    assert task_state.advance(FRAME, sure(0) | {"light": light}, 1) == pytest.approx(20 - 0.1)


@pytest.mark.parametrize("size", [(800, 480), (1200, 720), (640, 384)])
def test_screens_and_readings_are_the_same_at_any_resolution(screen_reader, size):
    for name, images in calibrated.screens().items():
        assert {screen_reader.view(resized(image, size)).screen for image in images} == {name}
        assert screen_reader.view(resized(menus.with_verification(images[0]), size)).screen is None
    race = calibrated.race_at(1_937, seed=11)
    readings = screen_reader.readings(screen_reader.view(resized(hud.draw(race), size)))
    assert readings["distance"].value == 1_937
    assert readings["fuel"].value == pytest.approx(race.fuel, abs=0.02)


def test_a_lone_digit_is_read_beside_its_unit(screen_reader):
    encoder, decoder = VideoEncoder((800, 480), fps=15), av.CodecContext.create("h264", "r")
    race, decoder.thread_count = Race(0), 1
    for metres in range(10):
        race.distance = metres
        [packet] = encoder.encode(hud.draw(race))
        [frame] = decoder.decode(av.Packet(encoder.config + bytes(packet)))
        value, confidence = screen_reader.read("distance", frame.to_ndarray(format="rgb24"))
        assert (value, confidence >= 0.85) == (race.distance, True)


def test_grass_does_not_pass_for_a_green_button():
    size, button = (800, 480), menus.draw("main_menu")
    model = ScreenModel("menu", [thumbnail(button, size)], [(594, 279, 112, 32)], size)
    grass = np.full_like(button, button[282, 596])
    assert model.match(thumbnail(button, size)) == 1
    assert model.match(thumbnail(grass, size)) < 0.6


def test_fingers_come_to_the_action_whose_button_is_near(screen_reader):
    reader = ActionReader(screen_reader.profile)
    held = [[], [(0.9, 0.95)], [(0.1, 0.8), (0.5, 0.1)], [(0.5, 0.5)]]
    assert [reader.feed(spots, 0) or reader.take() for spots in held] == [0, 1, 2, 0]
