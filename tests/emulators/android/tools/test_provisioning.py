"""The commands that look after devices, and recording a person."""

import signal
import zipfile

import numpy as np

from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.screencap import screenshot
from rollcast.emulators.android.vision.pictures import load, size_of
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.android_profiles import files
from tests.devices import hillclimb, launch
from tests.lab import free_port, until


def test_virtual_devices_are_served_set_up_checked_and_photographed(lab, rack, monkeypatch):
    def android(*arguments, code=0):
        return lab.call("android", *arguments, code=code)

    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(rack.port))
    served = lab.start("android", "virtual", "--count=2", "--port=0")
    served.says("Ctrl-C")
    serials = served.output.split()[:2]
    assert "adb knows no device" in android("status", code=2)
    first = Adb(rack.server, serials[0])
    first.connect()
    first.check("wm size 720x1280")

    with zipfile.ZipFile(lab.folder / "base.apk", "w") as apk:
        apk.writestr("AndroidManifest.xml", bytes(200_000))
    with zipfile.ZipFile(lab.folder / "game.xapk", "w") as bundle:
        for name in ("base.apk", "config.en.apk"):
            bundle.write(lab.folder / "base.apk", name)
        bundle.writestr("Android/obb/org.rollcast.hillclimb/main 1.obb", b"levels")
    named = [f"--serial={serial}" for serial in serials]
    assert android("setup", "hillclimb", "--apk=game.xapk", *named).count("800×480") == 2
    assert first.check("settings get global animator_duration_scale") == "0"
    assert first.check("wm density").endswith("Override density: 107")
    first.check("test -s '/sdcard/Android/obb/org.rollcast.hillclimb/main 1.obb'")
    assert android("status", "hillclimb").count("online, API level 31, 800×480, on the screen") == 2

    android("screenshot", "--out=shots")
    assert [size_of(load(path)) for path in lab.folder.glob("shots/*")] == [(800, 480)] * 2
    first.check("am force-stop org.rollcast.hillclimb")
    android("restart", "hillclimb", named[0])
    assert first.check("pidof org.rollcast.hillclimb")

    dead = f"--serial=127.0.0.1:{free_port()}"
    report = android("doctor", "hillclimb", named[0], dead, "--set=android.capture=raw", code=1)
    assert "raw capture cannot keep the period" in report
    assert "refused" in report
    assert "com.fingersoft.hcr2 is not installed" in android("restart", "hcr2", named[0], code=1)
    assert "is not an APK" in android("setup", "hillclimb", f"--apk={__file__}", code=2)

    android("setup", "hillclimb", named[0])
    assert "720×1280 again" in android("reset", named[0])
    assert "no setup to undo" in android("reset", named[0])
    assert first.check("wm density") == "Physical density: 160"
    assert first.check("settings get global animator_duration_scale") == "1"

    port = serials[0].rpartition(":")[2]
    assert "Choose another --port" in lab.run("android", "virtual", f"--port={port}", code=2)
    served.kill()
    until(lambda: not lab.living())


def test_a_persons_play_is_recorded_from_getevent_and_can_be_cloned(lab, rack):
    hillclimb(lab.folder / "game", ("max_steps = 3000", "max_steps = 40"))
    launch(adb := rack.device())
    flags = [f"--set=android.{each}" for each in (f"devices={adb.serial}", "profile=game")]
    recording = lab.start(
        "record", "hillclimb-android", "--human", "--out=demos", *flags, variables=rack.variables
    )
    recording.says("Play on")

    screen_reader = ScreenReader(files.load("hillclimb"))
    while (screen := screen_reader.view(screenshot(adb)).screen) != "vehicle_select":
        adb.check("input keyevent BACK" if screen == "offline" else "input tap 650 295")
    adb.check("input tap 730 445; input motionevent DOWN 740 420")
    until(lambda: list(lab.folder.glob("demos/*.npz")))
    recording.send_signal(signal.SIGINT)
    assert "Saved 1 episodes" in recording.ends_with(0)

    with np.load(lab.folder / "demos/episode-00000.npz") as episode:
        assert set(episode["action"][-10:]) == {1}
        assert episode["reward"].sum() > 3
    lab.run(
        "pretrain", "hillclimb-android", "--demos=demos", "--updates=1", "--set=algo.batch_size=8"
    )
