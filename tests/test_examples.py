"""The programs in examples/, run from another folder as a user would."""

import re
import sys

import pytest

from tests.lab import ROOT


def printed_by(lab, name):
    home = lab.folder / "home"
    home.mkdir()
    output = lab.spawn(sys.executable, ROOT / "examples" / name, cwd=home).ends_with(0)
    assert [path.name for path in home.iterdir()] == ["runs"]
    return output


def number_after(label, output):
    return float(re.search(rf"{label}: ([\d.]+)", output)[1])


def test_the_thermostat_learns_to_hold_its_temperature(lab):
    output = printed_by(lab, "own_environment.py")
    assert number_after("at half power", output) > 5
    assert number_after("after training", output) < 1


def test_the_lidar_encoder_learns_to_find_the_gap(lab):
    assert number_after("after training", printed_by(lab, "own_encoder.py")) > 90


def test_nim_is_learnt_by_self_play(lab):
    assert "it leaves [8, 4, 4, 4, 0, 0]" in printed_by(lab, "own_game.py")


def test_the_waiter_remembers_the_order_in_onnx(lab):
    assert number_after("Mean tip", printed_by(lab, "memory.py")) > 0.75  # without memory, 0.4


def test_the_notebook_learns_the_way_to_the_coin_and_reads_its_replay(lab):
    output = printed_by(lab, "notebook.py")
    assert "Policy: > > > > o < <" in output
    assert number_after("Transitions", output) == 1_000
    assert number_after("last 200 steps", output) > number_after("first 200 steps", output)


@pytest.mark.parametrize("tracker", ["wandb", "mlflow"])
def test_a_tracker_gets_the_runs_evaluations(lab, isolated, tracker):
    variables = {"HOME": str(lab.folder), "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    variables |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    variables |= {"MLFLOW_TRACKING_URI": (lab.folder / "mlruns").as_uri()}
    program = ROOT / "examples" / f"track_{tracker}.py"
    output = lab.spawn(*isolated, sys.executable, program, variables=variables).ends_with(0)
    [lab.run_dir] = lab.folder.glob("runs/CartPole*")
    assert number_after("Tracked return", output) == lab.status().evaluation.mean_return
