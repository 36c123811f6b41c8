"""Frames and touches, between the device layer and a virtual device, through real adb."""

import contextlib
import io
import re
import subprocess
import time

import adbutils
import numpy as np
import pytest

from rollcast.emulators.android.device import scrcpy, system
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.screencap import screenshot
from rollcast.emulators.android.device.server import AdbServer
from rollcast.emulators.android.device.shell import LOOP, ShellResult
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.device.touch import ScrcpyTouch, Stroke, lift_stray_finger
from rollcast.emulators.android.play.timing import too_slow
from rollcast.emulators.android.vision.pictures import resized, size_of
from rollcast.emulators.worlds.hillclimb import menus
from rollcast.emulators.worlds.hillclimb.app import PACKAGE
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import UserError
from tests.devices import launch
from tests.lab import PATIENCE, free_port, until

GAS, BRAKE = (750 / 800, 430 / 480), (55 / 800, 420 / 480)


def opened(adb, **settings):
    return contextlib.closing(Device(adb, AndroidSettings(**settings), period=0.066))


def shows_a_menu(device):
    image = resized(device.frame().image, (800, 480)).astype(int)
    return any(np.abs(image - menus.draw(name)).mean() < 4 for name in ("main_menu", "offline"))


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {"scrcpy": "2.4"}),
        ({}, {"scrcpy": "4.1"}),
        ({"touch": "input"}, {}),
        ({"capture": "raw"}, {}),
        ({"capture": "png"}, {}),
    ],
    ids=["scrcpy 2", "scrcpy 4", "scrcpy and input", "raw", "png"],
)
def test_frames_and_touches_follow_a_rotation_and_all_is_released_at_the_end(
    rack, settings, options
):
    adb = rack.device(**options)
    fingers = rack.fingers(adb)
    with opened(adb, **settings) as device:
        assert size_of(device.frame().image) == (480, 800)
        launch(adb)
        until(lambda: shows_a_menu(device))
        for spot, pixel in ((GAS, (750, 430)), (BRAKE, (55, 420))):
            device.touch.hold([spot], 0.066)
            until(lambda pixel=pixel: fingers() == [pixel])
        if device.touch.fingers > 1:
            device.touch.hold([GAS, BRAKE], 0.066)
            until(lambda: fingers() == [(55, 420), (750, 430)])
    until(lambda: not fingers())


def test_old_android_holds_by_swiping_at_any_resolution(rack):
    adb = rack.device(api_level=26)
    adb.check("wm size 720x1200")
    launch(adb)
    with opened(adb, capture="raw") as device:
        assert size_of(device.frame().image) == (1200, 720)
        while device.frame().image[300, 5].tolist() != list(
            menus.MENUS["vehicle_select"].background
        ):
            for spot in ((0.5, 300 / 480), (650 / 800, 295 / 480)):  # OK on a pop-up, and Race
                device.touch.hold([spot], 0.05)


def test_the_frame_given_is_the_newest_and_never_one_from_a_queue(rack):
    with opened(rack.device(), capture="raw") as device:
        first = device.frame().number
        until(lambda: device.capture.count > first + 5)
        assert device.frame().number > first + 5


@pytest.mark.parametrize("fault", ["hang 60", "drop"])
def test_a_read_from_a_device_that_has_gone_ends_in_an_error(rack, fault):
    def watch_for_ever():
        while True:
            device.frame()

    with opened(adb := rack.device()) as device:
        adb.check(f"fault {fault}")
        with pytest.raises(DeviceError):
            watch_for_ever()


def test_a_finger_that_a_dead_process_left_down_is_lifted(rack):
    launch(adb := rack.device())
    fingers = rack.fingers(adb)
    until(lambda: adb.check("input motionevent DOWN 750 430") or fingers())
    lift_stray_finger(adb)
    until(lambda: not fingers())


def test_scrcpys_server_is_pushed_and_its_absence_falls_back_to_screencap(rack, tmp_path):
    adb = rack.device()
    adb.push(io.BytesIO(), scrcpy.wire.SERVER_PATH)
    with opened(adb) as device:
        assert device.method == "raw"
    with pytest.raises(DeviceError, match=r"android\.scrcpy_server"):
        opened(adb, capture="scrcpy")
    (tmp_path / "server").write_bytes(bytes(100_000))
    with opened(adb, scrcpy_server=str(tmp_path / "server")) as device:
        assert device.method == "scrcpy"
    with pytest.raises(DeviceError, match=r"version 1\.25; use one from 2\.0"):
        opened(rack.device(scrcpy="1.25"))


def test_failures_that_adb_reports_as_text_are_errors(rack):
    with pytest.raises(DeviceError, match="refused"):
        Adb(rack.server, f"127.0.0.1:{free_port()}").connect()
    with pytest.raises(DeviceError, match="does not exist"):
        system.restart(rack.device(), "org.rollcast.hillclimb", ".Other")


def test_a_local_adb_server_is_started_when_it_is_needed():
    server = AdbServer(f"127.0.0.1:{free_port()}")
    try:
        assert server.serials() == []
    finally:
        server.client().server_kill()
    server.close()
    with pytest.raises(DeviceError, match="no longer in use"):
        server.client()


def test_adbs_own_client_uses_the_virtual_device_and_runs_nothing_on_the_host(rack, tmp_path):
    def shell(line):
        command = [adbutils.adb_path(), "-P", str(rack.port), "-s", adb.serial, "shell", line]
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    adb = rack.device()
    assert (
        shell("getprop sys.boot_completed && echo 'a  b'; pidof x || echo $?").stdout
        == "1\na  b\n1\n"
    )
    refused = shell(f"touch {tmp_path}/a; cat > {tmp_path}/b; touch {tmp_path}/c")
    assert (refused.returncode, list(tmp_path.iterdir())) == (127, [])
    assert shell("input tap x").returncode == 1


def test_a_real_shell_runs_the_loop_as_the_virtual_one_does():
    typed = "cat; printf a; echo M$?M\nfalse; echo M$?M\n"
    assert subprocess.check_output(["sh", "-c", LOOP], input=typed, text=True) == "aM0M\nM1M\n"


def test_a_stream_that_has_stalled_is_told_from_a_screen_that_stands_still(rack):
    with opened(adb := rack.device()) as device:
        adb.check("fault stall")
        until(lambda: device.frame(0.5) is device.frame(0.5))
        launch(adb)
        with pytest.raises(DeviceError, match="stream has stalled"):
            until(lambda: not device.frame())


def test_a_still_screen_sends_no_frames_and_is_still_seen(rack):
    with opened(rack.device()) as device:
        assert [device.frame(0.2).number for _ in range(3)] == [1, 1, 1]


@pytest.mark.parametrize("api_level", [31, 33])
def test_a_game_starts_by_its_icon_with_no_notice_over_it(rack, api_level):
    def shows_a_notice():
        return screenshot(adb)[130, 240].tolist() == [225, 228, 232]

    adb = rack.device(api_level=api_level)
    assert adb.run(f"monkey -p {PACKAGE} 1").code == 251
    adb.check(f"am start -n {PACKAGE}/.Main")
    assert shows_a_notice()
    system.restart(adb, PACKAGE, activity="")
    assert system.is_running(adb, PACKAGE)
    assert not shows_a_notice()


def test_without_an_encoder_screencap_stands_in_unless_scrcpy_was_asked_for(rack):
    adb = rack.device(has_encoder=False)
    with opened(adb) as device:
        assert (device.method, size_of(device.frame().image)) == ("raw", (480, 800))
        assert "no H.264 encoder" in too_slow(device, 0.3, 0.066)
    with pytest.raises(DeviceError, match=r"no H\.264 encoder"):
        opened(adb, capture="scrcpy")


def test_touches_that_a_change_of_the_videos_size_has_dropped_are_sent_again(rack):
    launch(adb := rack.device())
    fingers = rack.fingers(adb)
    with opened(adb) as device:
        size = [device.capture.size()]
        touch = ScrcpyTouch(device.touch._control, lambda: size[0])
        touch.hold([GAS], 0)
        until(fingers)
        adb.check("fault shrink")
        until(lambda: device.capture.size() == (600, 360))
        touch.hold([BRAKE], 0)  # before the new size is known
        size[0] = device.capture.size()
        touch.hold([BRAKE], 0)
        until(lambda: fingers() == [(55, 420)])


def test_fingers_are_placed_on_a_letterboxed_picture(rack):
    adb = rack.device()
    adb.check("wm size 480x640")
    launch(adb)
    fingers = rack.fingers(adb)
    until(lambda: adb.check("input motionevent DOWN 80 120") or fingers() == [(100, 120)])


@pytest.mark.parametrize(
    ("settings", "api_level", "hold"),
    [
        ({}, 31, 0.1),
        ({"touch": "input"}, 31, 0.1),
        ({"touch": "input"}, 31, 0),
        ({"touch": "input"}, 26, 0.1),
    ],
)
def test_a_stroke_comes_down_moves_and_is_lifted(rack, settings, api_level, hold):
    launch(adb := rack.device(api_level=api_level))
    said = ShellResult(bytearray(), bytearray())
    with opened(adb, **settings) as device, contextlib.closing(adb.start("getevent")) as events:
        events.receive(said, PATIENCE)  # its banner, once it is watching
        device.touch.stroke(Stroke((0.25, 0.5), (0.75, 0.5), hold, 0.2), (), time.sleep)
        while b"ffffffff" not in said.output:
            events.receive(said, PATIENCE)
    along = [int(each, 16) / 2**15 for each in re.findall(r"0003 0036 (\w+)", said.text)]
    assert along == sorted(along)
    assert [along[0], along[-1]] == pytest.approx([0.25, 0.75], abs=0.01)


def test_a_host_with_no_adb_is_told_how_to_get_one(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("adbutils._utils._get_bin_dir", lambda: str(tmp_path))
    with pytest.raises(UserError, match="apt install adb"):
        AdbServer(f"127.0.0.1:{free_port()}").client()
