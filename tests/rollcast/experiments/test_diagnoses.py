"""Each reason for not learning is named when a run has it, and none when a run learns."""

from pathlib import Path

import pytest

from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import SMALL, SMALL_PPO

ENVS = Path(__file__).with_name("hopeless_envs.py")
QUICK = {"algo.updates_per_step": 0.25, "algo.policy_lr": 3e-3, "algo.critic_lr": 3e-3}
PPO = SMALL_PPO | {"algo.name": "ppo", "actors.envs": 4}

PROVOKED = {
    "constant_reward": ("Guess", 600, QUICK | {"env.kwargs.is_rewarded": False}),
    "endless_episodes": ("Guess", 5_200, {"env.kwargs.length": 0, "algo.updates_per_step": 0.01}),
    "constant_observations": ("Guess", 600, QUICK | {"env.kwargs.is_blind": True}),
    "mostly_warmup": ("Guess", 600, QUICK | {"algo.warmup_steps": 500}),
    "skipped_updates": ("Spiky", 1_000, QUICK | {"algo.reward_scale": 1, "algo.batch_size": 24}),
    "wrong_values": (
        "Guess",
        1_500,
        {"algo.temperature": 50, "algo.tune_temperature": False, "algo.tau": 0.5},
    ),
    "saturated_actions": ("Guess", 1_500, QUICK | {"algo.name": "td3", "algo.policy_lr": 1}),
    "collapsed_entropy": ("Alternate", 2_048, PPO | {"algo.policy_lr": 1, "algo.clip": 100}),
    "evaluation_gap": ("Alternate", 2_048, PPO | {"eval.interval": 512}),
}


def learn(lab, env, steps, settings):
    base = {} if settings.get("algo.name") == "ppo" else {"algo.name": "sac"} | SMALL
    lab.learn(f"{ENVS}:{env}", steps, settings, base=base, quiet=False)


@pytest.mark.parametrize("cause", PROVOKED)
def test_a_cause_is_named_with_its_evidence_and_what_to_try(lab, cause, capsys):
    learn(lab, *PROVOKED[cause])
    ending = capsys.readouterr().out
    [found] = [each for each in lab.status().diagnoses if each.cause == cause]
    for said in (lab.call("status", lab.run_dir), ending):
        assert f"- {found.evidence}\n  Try: {found.advice}" in said
    flags = {r["label"]: r["value"] for r in lab.table("metrics.csv") if r["metric"] == "diagnosis"}
    assert flags[cause] == "1.0"


@pytest.mark.parametrize("algo", ["flashsac", "sac", "td3", "ppo"])
def test_a_run_that_learns_has_no_diagnosis_and_a_random_return(lab, algo):
    settings = PPO | {"algo.policy_lr": 3e-3} if algo == "ppo" else QUICK | {"algo.name": algo}
    learn(lab, "Guess", 2_048, settings | {"eval.interval": 512})
    status = lab.status()
    assert status.diagnoses == []
    # The mean distance between uniform numbers in [-1, 1] and [-0.5, 0.5] is 13/24.
    assert status.policies["default"].random.mean_return == pytest.approx(-5 * 13 / 24, rel=0.3)


def test_the_evaluator_plays_at_random_if_no_episode_fits_in_the_warm_up(lab):
    settings = QUICK | {"env.kwargs.length": 200, "eval.interval": 400, "eval.episodes": 6}
    learn(lab, "Guess", 800, settings)
    random = lab.status().policies["default"].random
    assert (random.episodes, random.mean_return) == (6, pytest.approx(-200 * 13 / 24, rel=0.1))
    assert len(lab.table("evaluations.csv")) == 2
    assert RunDirectory(lab.run_dir).checkpoints.evaluated.steps()[0] >= 400


def test_many_environments_do_not_bias_the_random_return_to_short_episodes(lab):
    settings = {"algo.name": "dqn", "algo.hidden": [8], "algo.warmup_steps": 500, "actors.envs": 32}
    lab.learn("CartPole-v1", 1_200, settings | {"eval.episodes": 64}, base={})
    assert lab.status().policies["default"].random.mean_return == pytest.approx(22, abs=5)


def test_a_run_that_learns_to_act_at_a_bound_is_not_blamed_for_it(lab):
    for length in (5, 150):  # with and without a random return to compare with
        lab.run_dir = lab.folder / str(length)
        learn(lab, "FlatOut", 1_200, QUICK | {"algo.name": "td3", "env.kwargs.length": length})
        assert lab.status().recent_return > 0.5 * length
        assert lab.status().diagnoses == []


def test_an_evaluation_that_never_ends_says_so_while_it_plays_and_in_its_score(lab):
    settings = {"env.kwargs.length": 0, "eval.interval": 200, "eval.episodes": 1}
    settings |= {"eval.max_episode_steps": 30_001, "algo.hidden": [4]}
    said = lab.train(f"{ENVS}:Guess", 200, settings, "--in-process").ends_with(0)
    assert "has not ended in 30,000 steps" in said
    assert "env.kwargs.max_episode_steps" in said
    assert "1 never ended, and were cut off" in said
    shorter = ("eval", lab.run_dir, "--episodes=2", "--set=eval.max_episode_steps=10")
    assert "with no end: 2 episodes" in lab.call(*shorter)
    assert lab.json(*shorter, "--json")["cut_off"] == 2
