"""The shield in real runs."""

import re

import gymnasium
import numpy as np
import onnx
import pytest

import rollcast
from rollcast.actors.policies.loading import trained as trained_policy
from rollcast.actors.policies.loading import untrained
from rollcast.emulators.adapters import gym_spaces
from rollcast.emulators.worlds import point_mass
from rollcast.shared.config import layers
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select
from tests.lab import Lab, until

PD = "rollcast.baselines:PointMassPD"
POINT_MASS = "rollcast/PointMass-v0"
OWN_RULES = """
def push(observation):
    return -observation.sum()

def is_right(observation):
    return observation[0] > 0

def words(observation):
    return "near"
"""


def pd(states):
    return np.clip(-states.sum(axis=-1, keepdims=True), -5, 5)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("calf")) as lab:
        flags = ["--steps=3000", "--set=algo.reward_scale=0.5", "--set=eval.episodes=2"]
        lab.call("train", "calf-point-mass", f"--run-dir={lab.run_dir}", "--in-process", *flags)
        yield lab


@pytest.mark.xdist_group("calf")
class TestATrainedRun:
    def test_replay_has_the_actions_that_were_executed(self, trained):
        replay = rollcast.read_replay(trained.run_dir)
        is_nominal = np.isclose(replay["action"], pd(replay["observation"]), atol=1e-5)[:, 0]
        assert is_nominal[:1000].all()
        assert not is_nominal.all()
        change = (replay["next_observation"] - replay["observation"])[:, 1]
        assert change == pytest.approx(0.1 * replay["action"][:, 0], abs=1e-5)

    def test_its_episodes_and_metrics_tell_of_the_shield(self, trained):
        episodes = [row for row in trained.table("episodes.csv") if row["ending"] != "interrupted"]
        assert (episodes[0]["info.shield.fallback"], episodes[0]["info.is_success"]) == ("1.0",) * 2
        reached = np.mean([float(row["info.is_success"]) for row in episodes[-100:]])
        assert trained.last_metric("goal_rate") == pytest.approx(reached)
        rows = trained.table("metrics.csv")
        steps = {r["label"]: float(r["value"]) for r in rows if r["metric"] == "shield_steps"}
        assert steps.keys() == {"certified", "relaxed", "fallback"}
        assert min(steps.values()) > 0
        assert sum(steps.values()) >= 3000
        assert trained.last_metric("shield_certificate") < 0

    def test_eval_and_load_policy_agree_shielded_and_bare(self, trained):
        returns = {}
        for bare in (False, True):
            flags = ["--episodes=2", "--seed=5", "--json", *["--bare"] * bare]
            score = trained.json("eval", trained.run_dir, *flags)
            assert score["info"].get("shield.relaxed") == (None if bare else 0)
            policy, env = (
                rollcast.load_policy(trained.run_dir, bare=bare),
                gymnasium.make(POINT_MASS),
            )
            returns[bare] = []
            for seed in (5, None):
                (observation, _), total, is_over = env.reset(seed=seed), 0, False
                policy.reset()
                while not is_over:
                    observation, reward, *ends, _ = env.step(policy.act(observation))
                    total, is_over = total + reward, any(ends)
                returns[bare].append(total)
            assert returns[bare] == pytest.approx(score["returns"], rel=1e-4)
        assert returns[False] != returns[True]

    def test_the_certificate_is_in_the_environments_own_rewards(self, trained):
        directory, slot = RunDirectory(trained.run_dir), np.arange(1)
        artefact, calf = select(directory, "latest").artefacts["default"], directory.config().calf
        state = ObservationCodec(artefact.architecture.spec.observation).flatten([2, 2])
        certificates = []
        for own in (artefact, artefact.model_copy(update={"reward_scale": 1})):
            never = calf.model_copy(update={"min_improvement": 1e9})
            shield = trained_policy(own, never, np.random.default_rng())
            shield.reset(slot)
            certificates.append(shield.act(slot, state).extras["certificate"].item())
        assert certificates[0] == pytest.approx(2 * certificates[1])
        assert certificates[0] < -1

    def test_an_episode_that_is_cut_off_has_not_reached_the_goal(self, trained):
        flags = ["--episodes=20", "--set=eval.max_episode_steps=45", f"--scripted={PD}", "--json"]
        score = trained.json("eval", trained.run_dir, *flags)
        assert 0 < score["info"]["is_success"] < 0.9

    def test_no_action_is_given_for_an_observation_that_is_not_finite(self, trained):
        with pytest.raises(UserError, match="observation holds NaN"):
            rollcast.load_policy(trained.run_dir).act([np.nan, 1])

    def test_an_export_says_that_it_leaves_the_shield_out(self, trained):
        assert "shield is left out" in trained.call(
            "export", trained.run_dir, "--onnx=p.onnx", "--bare"
        )
        assert "shield is left out" in onnx.load(trained.folder / "p.onnx").doc_string

    @pytest.mark.parametrize(
        ("setting", "message"),
        [
            ("calf.nominal=rules.py:pull", "calf.nominal: .* has nothing called 'pull'"),
            ("calf.distance=rules.py:words", "calf.distance: .* returned 'near', not a number"),
            ("calf.goal=math:sqrt", "calf.goal: math:sqrt raised TypeError"),
        ],
    )
    def test_a_users_mistake_is_named(self, trained, setting, message):
        (trained.folder / "rules.py").write_text(OWN_RULES)
        assert re.search(message, trained.call("eval", trained.run_dir, "--set", setting, code=2))


def test_a_split_runs_last_metrics_count_every_step_of_the_shield(lab):
    lab.train(POINT_MASS, 400, {"calf.nominal": PD}).ends_with(0)
    rows = [row for row in lab.table("metrics.csv") if row["metric"] == "shield_steps"]
    steps = {(row["member"], row["label"]): float(row["value"]) for row in rows}
    assert sum(steps.values()) >= 400


def test_a_run_gains_a_shield_of_the_users_own_which_outlasts_the_broker(lab):
    lab.learn(POINT_MASS, 200, {"algo.name": "sac"})
    (lab.folder / "rules.py").write_text(OWN_RULES)
    shield = {"calf.nominal": "rules.py:push", "calf.goal": "rules.py:is_right"}
    said = lab.call("eval", lab.run_dir, "--set=calf.nominal=rules.py:push", code=2)
    assert "stored without its critic" in said

    # It is told that the world cannot wait, so that it goes on with no broker.
    settings = shield | {"env.realtime": True, "env.id": "slow.py:make"}
    (lab.folder / "slow.py").write_text(
        "import time, gymnasium, rollcast\n"
        "class Slow(gymnasium.Wrapper):\n"
        "    def step(self, action):\n"
        "        time.sleep(0.002)\n"
        "        *stepped, info = self.env.step(action)\n"
        "        if any(stepped[2:]):\n"
        "            print(stepped[2], file=open('arrivals', 'a'))\n"
        "        return *stepped, info\n"
        f"make = lambda: Slow(gymnasium.make('{POINT_MASS}'))\n"
    )
    broker = lab.broker(POINT_MASS, 1_000_000, settings, "--accept-env-change")
    lab.member("learner", "both")
    lab.member("actor")

    def rows():
        return [row for row in lab.table("episodes.csv") if row.get("info.shield.relaxed")]

    until(lambda: any(float(row["info.shield.relaxed"]) for row in rows()))
    broker.kill()
    broker.wait()
    arrivals = lab.folder / "arrivals"
    before = len(arrivals.read_text().split())
    until(lambda: arrivals.read_text().split()[before:].count("True") >= 10)
    lab.broker(POINT_MASS, 1_000_000, settings)
    until(lambda: len(rows()) >= before + 10)
    assert {row["info.is_success"] for row in rows() if row["ending"] == "terminated"} == {
        "0.0",
        "1.0",
    }


def test_it_shields_discrete_actions_on_stacked_frames(lab):
    (lab.folder / "pole.py").write_text("def lean(seen):\n    return int(seen[2] + seen[3] > 0)\n")
    settings = {"calf.nominal": f"{lab.folder}/pole.py:lean", "calf.q_max": 100}
    lab.learn("CartPole-v1", 300, settings | {"env.frame_stack": 2})
    replay = rollcast.read_replay(lab.run_dir)
    is_nominal = replay["action"] == (replay["observation"][:, 2:].sum(axis=1) > 0)
    assert is_nominal[:100].all()
    info = lab.json("eval", lab.run_dir, "--episodes=1", "--json")["info"]
    assert info["shield.certified"] + info["shield.fallback"] == pytest.approx(1)


def test_a_policy_with_no_weights_yet_is_its_nominal_one_and_never_random():
    spec = gym_spaces.describe(*point_mass.spaces_of_one())
    policy = untrained(spec, CalfSettings(nominal=PD), np.random.default_rng())
    policy.reset(slot := np.arange(1))
    state = ObservationCodec(spec.observation).flatten([1, 2])
    assert {policy.act(slot, state).actions.item() for _ in range(20)} == {-3}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algo.name": "ppo"}, "needs a Q-function"),
        ({"policies.left.algo.global_state": True}, "Leave out algo.global_state"),
        ({"calf.relax_decay": 1}, "calf.relax_decay cannot be 1"),
        ({"calf.min_improvement": 0}, "calf.min_improvement cannot be 0"),
        ({"calf.kappa_low": 2000}, "below calf.kappa_up"),
        ({"calf.nominal": "pd"}, "calf.nominal cannot be 'pd'. It should be package.module:name"),
    ],
)
def test_settings_that_would_void_the_guarantee_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        layers.resolve({"calf.nominal": PD} | settings)
