"""What commands write spoils nothing that was there."""

import json
import shutil

import numpy as np
import pytest

from rollcast.shared.outputs import add_file
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import ROOT

FIXTURES = ROOT / "tests" / "fixtures"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        ["export", "run", "--onnx=run/checkpoints/best.safetensors"],
        ["profile", "run", "--csv=run/episodes.csv"],
        ["android", "read", "game", "game/frame.png", "--draw=game/frame.png"],
    ],
    ids=["export", "profile", "read"],
)
def test_a_file_of_another_kind_is_not_overwritten(lab, command):
    shutil.copytree(FIXTURES / "run-format-1", lab.run_dir)
    shutil.copytree(FIXTURES / "profile-format-1", lab.folder / "game")
    before = contents(lab.folder)
    assert "would be overwritten" in lab.call(*command, code=2)
    assert contents(lab.folder) == before


def test_an_earlier_profile_is_replaced(lab):
    for run in ("run-format-1", "run-format-2"):
        lab.call("profile", FIXTURES / run, "--csv=phases.csv")
    assert len((lab.folder / "phases.csv").read_text().splitlines()) > 1


def test_a_name_that_another_recording_has_just_taken_is_passed_over(tmp_path):
    (tmp_path / "a").write_bytes(b"theirs")
    add_file([tmp_path / "a", tmp_path / "b"], b"ours", "--out")
    assert contents(tmp_path) == {tmp_path / "a": b"theirs", tmp_path / "b": b"ours"}


def test_a_recording_is_not_added_to_another_environments(lab):
    (lab.folder / "rule.py").write_text("def left(observation): return 0")
    command = ["record", "--scripted=rule.py:left", "--episodes=1", "--out=demos"]
    lab.call(*command, "--env=CartPole-v1")
    before = contents(lab.folder / "demos")
    refusal = lab.call(*command, "--env=CartPole-v0", code=2)  # which has the same spaces
    assert "an episode of CartPole-v1, not of CartPole-v0" in refusal
    assert contents(lab.folder / "demos") == before

    np.savez(lab.folder / "demos/own.npz", observation=np.zeros((3, 2)), action=[0, 1])
    refusal = lab.call(*command, "--env=CartPole-v1", code=2)
    assert "own.npz is not a demonstration of this environment" in refusal
    assert "choose another --out" in refusal


def test_a_shielded_run_is_recorded_shielded_unless_it_is_asked_for_bare(lab):
    command = ["record", FIXTURES / "run-format-2-shielded", "--episodes=1"]
    command += ["--set=eval.max_episode_steps=5"]
    assert "under its shield" in lab.call(*command, "--out=shielded")
    assert "shield" not in lab.call(*command, "--out=bare", "--bare")
    shielded, bare = (np.load(lab.folder / n / "episode-00000.npz") for n in ("shielded", "bare"))
    assert shielded["action"].tolist() != bare["action"].tolist()


@pytest.mark.parametrize("command", [["eval"], ["record", "--out=demos"]])
def test_a_live_runs_device_is_not_played_on(lab, rack, command):
    shutil.copytree(FIXTURES / "run-format-1", lab.run_dir)
    android = {"profile": "hillclimb", "devices": ["phone"], "adb": f"127.0.0.1:{rack.port}"}
    config = {"env": {"id": "android"}, "android": android}
    (lab.run_dir / "config.json").write_text(json.dumps(config))
    with RunDirectory(lab.run_dir).locked():
        assert "is live, and plays on phone" in lab.call(*command, lab.run_dir, code=2)
