"""FlashSAC and DQN, as a user gets them by naming no algorithm."""

import contextlib
import shutil

import numpy as np
import pytest
from gymnasium.wrappers import TransformAction

import rollcast
from rollcast import recipes
from rollcast.settings import Flags, request
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.view.critic.axes import axes_of
from rollcast.view.critic.surface import ValueFunction
from tests import envs
from tests.lab import GAMES, ROOT
from tests.rollcast.test_algorithms import score

QUICK = {
    "algo.hidden": [16],
    "algo.batch_size": 64,
    "algo.critic_lr": 5e-3,
    "algo.policy_lr": 5e-3,
    "algo.warmup_steps": 200,
    "algo.updates_per_step": 0.25,
    "actors.envs": 8,
    "eval.interval": 0,
}
TINY = QUICK | {"algo.warmup_steps": 40, "actors.envs": 1}


def algo_of(lab):
    return RunDirectory(lab.run_dir).config().algo


def test_flashsac_copies_observations_near_1000_into_awkward_bounds(lab):
    lab.learn("Copy", 2_400, base=QUICK)
    assert algo_of(lab).name == "flashsac"
    assert score(lab, envs.Copy()) > -0.2  # acting at the centre scores -0.55


def test_flashsac_finds_the_marked_entity(lab):
    lab.learn("Marked", 2_400, {"algo.attention_width": 16}, base=QUICK)
    assert score(lab, envs.Marked()) > -0.2  # blind to the mark, about -0.5


def test_dqn_chooses_rightly_and_explores_less_and_less(lab):
    lab.learn("Choices", 1_600, {"env.kwargs.kind": "Discrete"}, base=QUICK)
    assert algo_of(lab).name == "dqn"
    assert score(lab, envs.Choices("Discrete")) == 1
    rewards = rollcast.read_replay(lab.run_dir)["reward"]
    assert rewards[200:400].mean() < 0.7 < 0.95 < rewards[-200:].mean()


def test_dqn_recalls_a_cue_from_the_frame_before(lab):
    settings = {"env.kwargs.layout": "grey", "env.frame_stack": 2, "algo.critic_lr": 1e-3}
    lab.learn("Recall", 800, settings | {"algo.batch_size": 16}, base=QUICK)
    assert score(lab, TransformAction(envs.Recall("grey"), np.round, None), 40) == 1


# Each reward is 1, and γ is 0.8. If every second step terminates, Q = 1 + 0.8·Q/2.
@pytest.mark.parametrize(("terminates", "value"), [(False, 1 / (1 - 0.8)), (True, 1 / (1 - 0.4))])
@pytest.mark.parametrize("env", ["Flat", "FlatChoices"])
def test_values_go_on_past_a_time_limit_but_not_past_a_termination(lab, env, terminates, value):
    settings = {"env.kwargs.length": 2, "env.kwargs.terminates": terminates, "algo.gamma": 0.8}
    settings |= {"algo.tau": 0.2, "algo.n_step": 1, "algo.batch_size": 128, "replay.alpha": 0}
    settings |= {"algo.final_lr_scale": 1}  # or its 200 updates end before the values settle
    lab.learn(env, 1_000, settings, base=QUICK)
    assert lab.last_metric("q_mean") == pytest.approx(value, rel=0.2)


def test_train_says_what_it_chose_and_the_run_keeps_that(lab):
    said = lab.train("CartPole-v1", 600, None, "--in-process", base={"eval.interval": 0})
    assert "Chosen for this task: algo.hidden = [" in said.ends_with(0)
    chosen = algo_of(lab)
    longer = lab.json("config", f"--run-dir={lab.run_dir}", "--steps=1000000", "--device=cuda")
    assert longer["algo"] == chosen.model_dump(mode="json")


def test_roles_that_joined_a_bare_broker_early_train_dqn_and_survive_kills(lab):
    settings = {"env.kwargs.kind": "Discrete", "algo.exploration_steps": 500}
    broker = lab.broker("Choices", 10**6, settings, base=QUICK)
    critic, policy = (lab.member("learner", part) for part in ("critic", "policy"))
    policy.says("Joined")
    actor = lab.member("actor")
    policy.says("nothing to do")
    before = lab.when(lambda status: status.updates["critic"] > 50).updates["critic"]
    critic.kill()
    broker.kill()
    broker.wait()
    assert list(lab.status().updates) == ["critic"]
    broker = lab.start("broker", f"--run-dir={lab.run_dir}")
    critic = lab.member("learner", "critic")
    lab.when(lambda s: s.updates["critic"] > before + 100 and (s.recent_return or 0) > 0.9)
    lab.call("stop", lab.run_dir)
    for process in (broker, critic, policy, actor):
        process.ends_with(0)


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1"])
def test_a_shield_consults_their_critics_and_the_view_draws_them(lab, env):
    (lab.folder / "rule.py").write_text("def still(observation):\n    return 0")
    settings = {"calf.nominal": f"{lab.folder}/rule.py:still", "calf.q_max": 1e3}
    lab.learn(env, 120, settings, base=TINY)
    artefact = RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].artefact
    assert artefact.critic_kind != "twin"
    assert lab.json("eval", lab.run_dir, "--episodes=1", "--json")["mean_length"] > 5

    spec = artefact.architecture.spec
    seen = ObservationCodec(spec.observation).flatten(
        rollcast.read_replay(lab.run_dir)["observation"], 120
    )
    values = ValueFunction(artefact).over(axes_of(spec, seen)[-2:], seen[:1], 5)
    assert len(np.unique(values)) > 20


@pytest.mark.parametrize(("game", "algo"), [("Duel", "flashsac"), ("ChoosingDuel", "dqn")])
def test_they_play_themselves(lab, game, algo):
    stages = [{"name": "past", "opponents": {"right": "left@past"}}]
    lab.learn(f"{GAMES}:{game}", 160, {"curriculum.stages": stages}, base=TINY)
    assert (algo_of(lab).name, lab.status().updates["critic"]) == (algo, 30)


def test_a_cartpole_clone_keeps_balancing_once_rl_starts(lab):
    rule = "def balance(observation):\n    return int(observation @ [0.1, 0.5, 10, 2] > 0)"
    (lab.folder / "rule.py").write_text(rule)
    lab.call("record", "--env=CartPole-v1", "--scripted=rule.py:balance", "--out=demos")
    flags = "--env=CartPole-v1", "--demos=demos", "--run-dir=clone", "--set=algo.hidden=[32]"
    lab.run("pretrain", *flags, "--updates=500", "--device=cpu")
    settings = {"eval.interval": 600, "eval.episodes": 1}
    lab.learn("CartPole-v1", 1_800, settings, base={}, init=lab.folder / "clone")
    assert lab.status().updates["critic"] > 300
    assert [float(row["mean_return"]) for row in lab.table("evaluations.csv")][-3:] == [500] * 3


def test_the_command_that_began_a_run_of_sac_still_continues_it(lab):
    def folder():
        return request(None, Flags(env="Pendulum-v1"), ()).directory.path.name

    with contextlib.chdir(lab.folder):
        assert folder() == "Pendulum-v1-flashsac-seed0"
        earlier = lab.folder / "runs/Pendulum-v1-sac-seed0"
        shutil.copytree(ROOT / "tests/fixtures/run-format-1", earlier)
        for steps in (430, 440):
            rollcast.train(env="Pendulum-v1", steps=steps, in_process=True, quiet=True)
        assert [path.name for path in earlier.parent.iterdir()] == [earlier.name]
        assert RunDirectory(earlier).config().steps == 440

        shutil.rmtree(earlier)
        rollcast.train(env="Pendulum-v1", algo="sac", steps=5, in_process=True, quiet=True)
        assert folder() == "Pendulum-v1-flashsac-seed0"


@pytest.mark.parametrize(
    ("recipe", "name"),
    [
        ("pendulum", "Pendulum-v1-sac-seed0-d8ebbe"),
        ("halfcheetah", "HalfCheetah-v5-sac-seed0-47b7fb"),
        ("lunarlander", "LunarLanderContinuous-v3-sac-seed0-b70e52"),
        ("tanks", "tanks-sac-seed0-7240ba"),
        ("tanks-ppo", "tanks-ppo-seed0-29204b"),
    ],
)
def test_a_recipe_that_has_changed_still_finds_the_run_that_it_began(lab, recipe, name):
    """The names are those that the release gave."""

    def folder(**flags):
        return request(recipe, Flags(**flags), ()).directory.path.name

    with contextlib.chdir(lab.folder):
        assert (folder() == name) == (recipe == "pendulum")
        as_it_was = request(recipes.earlier().get(recipe, recipe), Flags(), ()).changes
        config = resolve({"algo.name": name.split("-")[-3]}, as_it_was)
        run = shutil.copytree(ROOT / "tests/fixtures/run-format-1", lab.folder / "runs" / name)
        (run / "config.json").write_text(config.model_dump_json())
        assert folder() == folder(steps=10**7) == name
        assert folder(seed=1) != name


@pytest.mark.parametrize(("given", "steps"), [({}, 1), ({"algo.n_step": 3}, 3)])
@pytest.mark.parametrize("env", ["Flat", "FlatChoices"])
def test_replay_is_read_step_by_step_unless_the_user_has_set_n_step(lab, env, given, steps):
    lab.learn(env, 50, given | {"env.kwargs.length": 10}, base=TINY)
    rollcast.train(run_dir=lab.run_dir, steps=60, in_process=True, quiet=True)
    assert algo_of(lab).n_step == 3
    assert rollcast.read_replay(lab.run_dir)["discount"][0] == pytest.approx(0.99**steps)
