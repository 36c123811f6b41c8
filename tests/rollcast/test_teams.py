"""Runs with several agents, as users start them."""

import json
import shutil
import signal

import numpy as np
import pytest

import rollcast
from rollcast.offline.evaluation import wilson_interval
from tests.lab import GAMES, SMALL, SMALL_PPO, names

DUEL = f"{GAMES}:Duel"
QUICK = {"actors.envs": 8, "actors.count": 1, "algo.policy_lr": 3e-3}
OFF_POLICY = SMALL | QUICK | {"algo.updates_per_step": 0.25}
CURRICULUM = f"""
self_play = {{ interval = 300, keep = 50 }}
[curriculum]
games = 40
stages = [
    {{ name = "bot", opponents.right = "{GAMES}:far_off" }},
    {{ name = "past", opponents.right = "left@past", win_rate = 0.3 }},
    {{ name = "current", opponents.right = "left", kwargs.handicap = 0.01 }},
]
"""


def miss_of(run_dir, policy):
    act = rollcast.load_policy(run_dir, policy).act
    return np.mean([abs(act([number, 0]).item() - number) for number in (-0.6, -0.2, 0.2, 0.6)])


@pytest.mark.parametrize(
    ("algo", "steps", "base"), [("td3", 2_500, OFF_POLICY), ("ppo", 4_000, SMALL_PPO | QUICK)]
)
def test_two_policies_learn_with_their_own_settings_and_the_global_state(
    lab, capsys, algo, steps, base
):
    own = {"policies.right.algo.hidden": [24], "policies.left.algo.global_state": True}
    own |= {"algo.normalize_observations": True, "eval.interval": 10_000}
    lab.learn(DUEL, steps, own, algo=algo, base=base, quiet=False)
    assert "Score of left" in capsys.readouterr().out
    assert max(miss_of(lab.run_dir, policy) for policy in ("left", "right")) < 0.15
    status = lab.status()
    assert status.policies["left"].win_rate + status.policies["right"].win_rate == pytest.approx(1)
    assert len(rollcast.read_replay(lab.run_dir, "right")["reward"]) == status.env_steps
    metrics = {(row["policy"], row["metric"]) for row in lab.table("metrics.csv")}
    for name in ("episode_return", "episode_length", "win_rate", "policy_loss", "critic_loss"):
        assert {("left", name), ("right", name)} <= metrics
    with pytest.raises(rollcast.UserError, match="It has left, right"):
        rollcast.load_policy(lab.run_dir)
    assert f"{algo.upper()} (right)" in lab.call("compare", "run")
    if algo == "ppo":
        frozen = "--set=policies.left.player=random"
        assert "Saved 2 episodes" in lab.call("record", "run", frozen, "--out=d", "--episodes=2")


def test_a_curriculum_leads_to_self_play_and_eval_plays_anybody(lab):
    (lab.folder / "duel.toml").write_text(CURRICULUM)
    settings = {"algo.temperature": 0.05, "algo.global_state": True}
    lab.learn(DUEL, 4_000, settings, config=lab.folder / "duel.toml", base=OFF_POLICY)
    assert [stage.games for stage in lab.status().stages] == [40] * 3
    assert list(lab.status().policies) == ["left"]
    assert miss_of(lab.run_dir, "default") < 0.15

    def left_against(*flags):
        said = lab.call("eval", "run", "--episodes=50", "--json", *flags)
        return json.loads(said.splitlines()[-1])["policies"]["left"]

    score = left_against()
    assert (score["wins"], score["win_rate_interval"]) == (50, pytest.approx([0.9286, 1], abs=1e-4))
    assert left_against("--stage=current")["losses"] == 50  # by the handicap
    assert left_against(f"--play=right={GAMES}:exact")["wins"] == 0
    assert left_against("--play=right=left@500")["win_rate"] > 0.5
    assert 0 < left_against("--stage=past", "--play=left=left@past")["win_rate"] < 1
    shutil.copytree(lab.run_dir, lab.folder / "other")
    table = lab.call("eval", "run", "--play=left=random", "--play=right=left@other")
    assert "Win rate" in table
    for flag, message in [
        ("--play=middle=random", "no side 'middle'"),
        ("--play=right=left@1", "The earliest is from step"),
        ("--play=right=right", "Nobody plays right"),
        ("--play=random", "SIDE=PLAYER"),
        ("--stage=last", "The stages: bot, past, current"),
    ]:
        assert message in lab.call("eval", "run", flag, code=2)


def test_a_split_run_goes_through_its_curriculum_although_its_broker_is_killed(lab):
    (lab.folder / "duel.toml").write_text(CURRICULUM)
    lab.train(DUEL, 1_000_000, {"algo.temperature": 0.05}, "duel.toml", base=OFF_POLICY)
    lab.when(lambda status: status.stages and status.stages[1].games == 40)
    lab.signal("broker")
    lab.when(lambda status: [stage.games for stage in status.stages] == [40] * 3)


def test_a_list_of_devices_is_dealt_out_over_policies_and_parts(lab):
    lab.train(DUEL, 1_000_000, {}, "--device=cpu,CPU,cpu", base=OFF_POLICY)
    lab.when(lambda status: status.policies)
    status = lab.when(lambda status: all(each.weights_version for each in status.policies.values()))
    learners = {each.name for each in status.members if each.device}
    assert learners == {"critic-left", "policy-left", "critic-right", "policy-right"}
    for flags, cause in (
        (["--device=gpu"], "It cannot be 'gpu'"),
        (["--device=cpu,cpu", "--in-process"], "trains on one device"),
        (["--device=cuda:1", "--on=ray"], "Ray gives out the GPUs"),
    ):
        assert cause in lab.call("train", "pendulum", *flags, code=2)


def test_a_policys_own_learner_takes_it_over_and_gives_it_back(lab):
    lab.broker(DUEL, 1_000_000, base=OFF_POLICY)
    lab.member("actor")
    general, own = lab.member("learner", "both"), lab.member("learner", "both", "--policy=right")
    unknown = lab.member("learner", "critic", "--policy=middle")

    def both_advance():
        before = lab.when(lambda status: status.policies).policies
        lab.when(
            lambda status: all(
                each.weights_version > before[name].weights_version + 5
                for name, each in status.policies.items()
            )
        )

    lab.when(lambda status: {"both", "both-right"} <= names(status))
    both_advance()
    assert "trains no 'middle'. It has left, right" in unknown.ends_with(2)
    assert "Training right's critic" in own.output
    assert "left's" not in own.output
    taken_back = general.output.count("Training right's critic") + 1
    own.send_signal(signal.SIGKILL)
    both_advance()
    assert general.output.count("Training right's critic") == taken_back
    assert "right's critic on cpu, from its state" in general.output.replace("cuda:0", "cpu")


@pytest.mark.parametrize(
    ("wins", "games", "interval"), [(0, 10, (0, 0.2775)), (160, 200, (0.7391, 0.8495))]
)
def test_wilsons_interval(wins, games, interval):
    assert wilson_interval(wins, games) == pytest.approx(interval, abs=1e-4)
