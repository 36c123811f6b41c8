"""Stop rules, callbacks, and the policies that evaluations leave behind."""

import threading

import numpy as np
import pytest

import rollcast
from rollcast.broker.scheduling.stop_rules import StopRules
from rollcast.shared.config.schema import StopSettings
from rollcast.shared.protocol.status import Evaluation
from rollcast.shared.storage.ledger import Tally
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import ENVS, SMALL

EVALUATED = {"eval.interval": 200, "eval.episodes": 2, "algo.updates_per_step": 0.1}
ENDLESS = 10**9
PLACEMENTS = pytest.mark.parametrize("in_process", [True, False], ids=["in process", "split"])


@PLACEMENTS
def test_a_run_finishes_at_its_goal_stays_finished_and_goes_on_without_it(lab, in_process):
    settings = EVALUATED | {"stop.mean_return": 5}  # as every episode scores
    lab.learn("Counter", ENDLESS, settings, in_process=in_process)
    status = lab.status()
    assert (status.state, status.stop_rule) == ("finished", "stop.mean_return")
    assert status.env_steps == len(rollcast.read_replay(lab.run_dir)["reward"])
    assert not in_process or len(lab.table("evaluations.csv")) == 1

    again = lab.run("train", f"--run-dir={lab.run_dir}")
    assert f"finished at {status.env_steps:,} steps: an evaluation reached" in again
    assert "--set stop.mean_return=off" in again
    lab.start("broker", f"--run-dir={lab.run_dir}").ends_with(0)  # as after a reboot
    assert (lab.status().state, lab.status().env_steps) == ("finished", status.env_steps)

    steps = status.env_steps + 100
    lab.learn("Counter", steps, settings | {"stop.mean_return": "off"})
    assert (lab.status().env_steps, lab.status().stop_rule) == (steps, None)


def test_a_goal_that_is_not_reached_stops_nothing(lab):
    lab.learn("Counter", 600, EVALUATED | {"stop.mean_return": 5.01})
    assert (lab.status().env_steps, lab.status().reason) == (600, None)


def test_a_goal_that_is_reached_with_the_last_step_is_named_in_the_way_on(lab, capsys):
    lab.learn("Counter", 200, EVALUATED | {"stop.mean_return": 5}, quiet=False)
    assert "--steps 400 --set stop.mean_return=off" in capsys.readouterr().out


def test_several_policies_must_reach_the_goal_in_one_evaluation():
    rules = StopRules(StopSettings(mean_return=0.5), Tally())

    def met(is_of_all=True, **returns):
        rest = {"env_steps": 0, "weights_version": 0, "episodes": 1, "std_return": 0}
        scores = {name: Evaluation(mean_return=own, **rest) for name, own in returns.items()}
        rules.count(scores, is_of_all=is_of_all)
        return rules.met()

    assert [met(False, red=1), met(red=1, blue=-1), met(red=-1, blue=1)] == [None] * 3
    assert met(red=0.5, blue=0.6) == "stop.mean_return"


def test_patience_counts_evaluations_since_the_highest_through_a_restart(lab):
    settings = EVALUATED | {"stop.patience": 3}
    lab.learn("Counter", ENDLESS, settings, callback=lambda evaluation: evaluation.steps >= 400)
    assert (lab.status().state, len(lab.table("evaluations.csv"))) == ("stopped", 2)
    lab.learn("Counter", ENDLESS, settings)
    assert (lab.status().stop_rule, len(lab.table("evaluations.csv"))) == ("stop.patience", 4)


@PLACEMENTS
def test_a_run_that_is_out_of_time_finishes_with_an_evaluation(lab, in_process):
    settings = EVALUATED | {"stop.seconds": 1 if in_process else 8, "eval.interval": ENDLESS}
    lab.learn("Counter", ENDLESS, settings | {"algo.warmup_steps": 0}, in_process=in_process)
    status = lab.status()
    assert (status.state, status.stop_rule) == ("finished", "stop.seconds")
    if status.updates["policy"]:  # on a busy machine, its time may all go in starting
        assert status.evaluation.env_steps == status.env_steps
    lab.start("broker", f"--run-dir={lab.run_dir}").ends_with(0)
    assert lab.status().env_steps == status.env_steps


@pytest.mark.parametrize("key", ["stop.mean_return", "stop.patience"])
def test_a_rule_that_could_never_be_met_is_refused(lab, key):
    said = lab.call("config", f"--set={key}=3", "--set=eval.interval=0", code=2)
    assert f"{key} needs evaluations" in said


@PLACEMENTS
def test_a_callback_gets_each_evaluation_once_on_the_callers_thread(lab, in_process):
    heard = []

    def callback(evaluation):
        policy = rollcast.load_policy(evaluation.run_dir, checkpoint=evaluation.steps)
        assert (policy.steps, threading.current_thread()) == (evaluation.steps, caller)
        heard.append((evaluation.steps, evaluation.mean_return))
        return len(heard)  # which is not True

    caller = threading.current_thread()
    lab.learn("Counter", 600, EVALUATED, in_process=in_process, callback=callback)
    lab.learn("Counter", 1_000, EVALUATED, callback=callback)
    assert heard == [(int(row["env_steps"]), 5.0) for row in lab.table("evaluations.csv")]
    assert heard[-1][0] == 1_000


@PLACEMENTS
@pytest.mark.parametrize("raises", [False, True])
def test_a_callback_stops_a_run_that_can_be_continued(lab, in_process, raises):
    heard = []

    def callback(evaluation):
        heard.append(evaluation)
        return 1 / 0 if raises else np.True_

    if raises:
        with pytest.raises(ZeroDivisionError):
            lab.learn("Counter", ENDLESS, EVALUATED, in_process=in_process, callback=callback)
    else:
        lab.learn("Counter", ENDLESS, EVALUATED, in_process=in_process, callback=callback)
    assert (len(heard), lab.status().state) == (1, "stopped")
    saved = RunDirectory(lab.run_dir).latest_checkpoint().policies["default"]
    assert saved.progress["policy"].updates == lab.status().updates["policy"] > 0


def test_a_callbacks_random_draws_do_not_change_what_is_learnt(tmp_path):
    def actions(name, callback):
        run = rollcast.train(
            env=f"{ENVS}:Copy",
            algo="sac",
            steps=600,
            run_dir=tmp_path / name,
            overrides=SMALL | EVALUATED,
            in_process=True,
            quiet=True,
            callback=callback,
        )
        return rollcast.read_replay(run)["action"]

    assert (actions("plain", None) == actions("drawing", lambda _: np.random.random())).all()


@pytest.mark.parametrize(
    ("callback", "settings", "message"),
    [([print], EVALUATED, "not a list"), (print, {}, "eval.interval is 0")],
)
def test_a_callback_that_could_never_be_called_is_refused(lab, callback, settings, message):
    with pytest.raises(rollcast.UserError, match=message):
        lab.learn("Counter", 600, settings, callback=callback)
    assert not lab.run_dir.exists()


def test_older_policies_are_thinned_and_can_be_taken_by_step(lab):
    seen, acted = np.array([1000.5]), {}

    def note(evaluation):
        policy = rollcast.load_policy(lab.run_dir, checkpoint=evaluation.steps)
        acted[evaluation.steps] = policy.act(seen).tolist()

    lab.learn("Copy", 3_200, EVALUATED | {"checkpoint.keep_evaluated": 4}, callback=note)
    kept = RunDirectory(lab.run_dir).checkpoints.evaluated.steps()
    assert (len(acted), len(kept), kept[-1]) == (16, 4, 3_200)
    assert np.diff([0, *kept]).max() <= 3_200 / 2
    assert len({str(acted[steps]) for steps in kept}) == 4
    for steps in kept:
        assert (
            rollcast.load_policy(lab.run_dir, checkpoint=steps).act(seen).tolist() == acted[steps]
        )

    near = f"--checkpoint={kept[1] - 50:,}"
    assert lab.json("eval", lab.run_dir, near, "--json")["checkpoint_steps"] == kept[1]
    assert f"from step {kept[1]:,}" in lab.run("export", lab.run_dir, near, "--onnx=old.onnx")
    gone = next(steps for steps in acted if steps not in kept)
    assert f"steps {kept[0]}, {kept[1]}" in lab.call(
        "eval", lab.run_dir, f"--checkpoint={gone}", code=2
    )
    assert "or a step" in lab.call("eval", lab.run_dir, "--checkpoint=newest", code=2)

    earlier, lab.run_dir = lab.run_dir, lab.folder / "again"
    lab.learn("Copy", 50, {"init.checkpoint": kept[0]}, init=earlier)
    assert rollcast.load_policy(lab.run_dir).act(seen) == pytest.approx(acted[kept[0]], abs=1e-4)
