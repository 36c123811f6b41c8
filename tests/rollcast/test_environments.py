"""Whole runs and commands, on environments that own something or fail."""

import json
import os
import sys

import pytest

from tests.lab import ROOT, names
from tests.owners import diary

OWNERS = ROOT / "tests" / "owners.py"
LONG = 1_000_000


def test_a_robot_has_one_driver_at_a_time_which_evaluates_between_episodes(lab):
    settings = {"env.realtime": True, "env.kwargs.parking": 1.2, "algo.warmup_steps": 5}
    settings |= {"eval.interval": 10, "eval.episodes": 1}
    (lab.folder / "slowly").touch()
    train = lab.train(f"{OWNERS}:Arm", 1_000, settings)
    lab.pid("actor-0")
    by_hand = lab.member("actor", "--evaluate")
    lab.when(lambda status: status.evaluation and "evaluator" in names(status))
    lab.signal("actor-0")
    (lab.folder / "slowly").unlink()
    train.ends_with(0)
    by_hand.ends_with(0)

    lives = [each for each in diary(lab.folder) if each != "reset"]
    assert lives == ["open", "parking", "parked"] * 3  # the first check, and the actor's two
    status, episodes = lab.status(), lab.table("episodes.csv")
    assert status.evaluation.weights_version == status.weights_version
    assert (status.evaluation.mean_return, status.evaluation.episodes) == (10, 1)
    assert len(lab.table("evaluations.csv")) > 1
    assert [row["length"] for row in episodes[:-1]] == ["10"] * (len(episodes) - 1)
    # Evaluations all meet the same draws, so none of theirs is stored, nor repeated after them.
    draws = [row["info.draw"] for row in episodes if row["info.draw"]]
    assert len(set(draws)) == len(draws)


def test_a_run_whose_evaluator_cannot_open_the_environment_fails_with_the_cause(lab):
    settings = {"eval.interval": 100, "actors.count": 1}
    variables = {"NICENESS": str(os.nice(0))}
    train = lab.train(f"{OWNERS}:SingleLicence", 150, settings, variables=variables)
    assert "the licence is in use" in train.ends_with(1).partition("Error: ")[2]


def test_a_mistake_after_good_steps_ends_the_run_as_a_mistake(lab):
    settings = {"env.kwargs.at": 200, "actors.count": 1}
    output = lab.train(f"{OWNERS}:ShapeShifter", LONG, settings).ends_with(2)
    assert "got shape (2,)" in output
    assert "Restarting" not in output
    assert lab.status().env_steps > 0


def test_a_runs_evaluations_count_crashes(lab):
    # An actor's episodes are lost too, but every evaluation of two episodes meets a crash.
    settings = {"env.kwargs.at": 5, "eval.interval": 1_000, "eval.episodes": 2}
    settings |= {"algo.warmup_steps": 2, "algo.updates_per_step": 8, "actors.count": 1}
    output = lab.train(f"{OWNERS}:Unreliable", 4, settings).ends_with(0)
    assert "crashed or hung in 1 episode" in output
    assert [(row["episodes"], row["crashes"]) for row in lab.table("evaluations.csv")] == [
        ("2", "1")
    ]
    assert "1 more crashed" in lab.call("status", lab.run_dir)


@pytest.mark.parametrize(
    ("kwargs", "expected", "cause"),
    [
        ("{at=5}", {"returns": [3, 3], "crashes": 1}, "raised KeyError: 'no such day'"),
        ('{at=2, how="NaN"}', {"returns": [3, 3], "crashes": 1}, "a reward that was NaN"),
        ('{at=2, how="dies"}', {"mean_return": None, "crashes": 5}, "exited with code 3"),
    ],
)
def test_eval_counts_the_episodes_that_crash_and_fails(lab, kwargs, expected, cause):
    flags = f"--env={OWNERS}:Unreliable", f"--set=env.kwargs={kwargs}", "--episodes=2"
    output = lab.call("eval", *flags, f"--scripted={OWNERS}:still", "--json", code=1)
    [score] = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
    assert score.items() >= expected.items()
    error = output.partition("Error: The environment crashed or hung in ")[2]
    assert error.startswith(f"{expected['crashes']} episode")
    assert cause in error


@pytest.mark.parametrize("env", ["itself.py:make", "itself:make"])
def test_a_script_that_trains_on_itself_with_no_main_guard_is_refused(lab, env):
    (lab.folder / "itself.py").write_text(
        "import gymnasium, rollcast\n"
        "def make(): return gymnasium.make('Pendulum-v1')\n"
        f"rollcast.train(env={env!r})\n"
    )
    output = lab.spawn(sys.executable, "itself.py").ends_with(1)
    assert output.rstrip().endswith('if __name__ == "__main__":')
    assert not (lab.folder / "runs").exists()
    assert lab.living() == []


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("argparse.ArgumentParser().parse_args()", 0, "Return 3"),
        ("rollcast.train(steps=1)", 2, 'if __name__ == "__main__":'),
    ],
)
def test_a_scripted_policy_is_imported_as_a_library(lab, line, code, said):
    (lab.folder / "rule.py").write_text(
        f"import argparse, rollcast\n{line}\ndef act(observation): return [0.0]\n"
    )
    assert said in lab.run("eval", f"--env={OWNERS}:Plain", "--scripted=rule.py:act", code=code)


def test_eval_leaves_the_robot_of_a_live_run_alone_from_any_folder(lab):
    lab.broker("Counter", 100, {"env.realtime": True})
    said = lab.run("eval", lab.run_dir, "--scripted=math:floor", cwd=lab.run_dir, code=2)
    assert "The run is live, and drives" in said
