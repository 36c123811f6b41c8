"""Whole runs on virtual devices."""

import shutil

import av

import rollcast
from tests.devices import hillclimb, tell
from tests.lab import sets, until

LIGHT = {
    "algo.warmup_steps": 32,
    "algo.batch_size": 8,
    "replay.capacity": 5_000,
}


def test_the_recipe_starts_its_devices_trains_and_lends_one_to_the_evaluator(lab):
    hillclimb(lab.folder / "game", ("max_steps = 3000", "max_steps = 15"))
    settings = {
        "android.profile": "game",
        "android.virtual": 2,
        "eval.interval": 20,
        "eval.episodes": 1,
    }
    flags = [f"--run-dir={lab.run_dir}", "--actors=1", *sets(LIGHT | settings)]
    train = lab.start("train", "hillclimb-android", *flags)
    lab.when(lambda status: "evaluator" in [device.holder for device in status.devices])
    lab.when(lambda status: status.evaluation and status.updates["critic"])
    assert "virtual-1" in lab.call("status", lab.run_dir)
    lab.call("stop", lab.run_dir)
    train.ends_with(0)
    until(lambda: not lab.living())
    assert rollcast.read_replay(lab.run_dir)["observation"]["screen"].shape[1:] == (84, 84)
    assert "distance" in " ".join(lab.table("episodes.csv")[0])

    shutil.rmtree(lab.folder / "game")  # the run has its own copy
    assert lab.json("eval", lab.run_dir, "--episodes=1", "--json", "--video=a.mp4")["lengths"] == [
        15
    ]
    with av.open(str(lab.folder / "a.mp4")) as video:
        assert video.streams.video[0].width == 800
    fast = [
        "--env=rollcast/HillClimb-v0",
        "--set=eval.max_episode_steps=5",
        "--episodes=1",
        "--json",
    ]
    assert lab.json("eval", lab.run_dir, *fast)["lengths"] == [5]


def test_devices_pass_between_actors_and_a_parked_one_is_reported(lab, rack):
    def holders(status):
        return sorted(str(device.holder) for device in status.devices)

    hillclimb(lab.folder / "game")
    devices = [rack.device(), rack.device()]
    fingers = [rack.fingers(adb) for adb in devices]
    android = {
        "profile": "game",
        "devices": [adb.serial for adb in devices],
        "adb": rack.server.address,
    }
    settings = {f"android.{key}": value for key, value in android.items()}
    flags = [
        "--env=android",
        "--algo=sac",
        f"--run-dir={lab.run_dir}",
        "--set=replay.capacity=5000",
    ]
    broker = lab.start("broker", *flags, *sets(settings))
    broker.says("Listening on")
    killed = lab.member("actor", "--name=killed")
    kept = lab.member("actor", "--name=kept")
    lab.when(lambda status: holders(status) == ["kept", "killed"] and status.env_steps)
    killed.kill()
    lab.when(lambda status: holders(status) == ["kept", "kept"])
    lab.when(lambda status: all(device.steps for device in status.devices))

    lab.call("pause", lab.run_dir)
    lab.when(lambda status: {device.activity for device in status.devices} == {"paused"})
    until(lambda: not any(held() for held in fingers))
    lab.call("resume", lab.run_dir)

    tell(devices[0], "fault verify")
    steps = lab.when(lambda status: status.devices[0].parked).env_steps
    until(lambda: list(lab.run_dir.glob("frames/parked/*.png")))
    lab.when(lambda status: status.env_steps > steps + 10)
    assert "parked: it shows an unknown screen" in lab.call("status", lab.run_dir)

    # The screen is taught from its frame, and the actor takes that up from the next broker.
    frame = next(lab.run_dir.glob("frames/parked/*.png"))
    lab.call("android", "calibrate", "screen", "game", "notice", frame)
    keys = [
        "buttons.ok=[400,260]",
        'screens.notice.taps=["ok"]',
        "screens.notice.regions=[[230,120,340,200]]",
    ]
    lab.call("android", "calibrate", "set", "game", *keys)
    broker.kill()
    broker.wait()
    lab.start("broker", f"--run-dir={lab.run_dir}")
    kept.says("The game's profile has changed")
    lab.when(lambda status: status.devices and status.devices[0].activity == "playing")


def test_an_android_config_that_cannot_work_is_refused_by_name(lab):
    for flags, message in [
        (["--env=android"], "needs android.profile"),
        (["hcr2", "--set=android.profile=hrc2"], "Did you mean hcr2?"),
        (["hcr2", "--set=android.devices=a:1,a:1"], "listed once"),
    ]:
        assert message in lab.call("config", *flags, code=2)
