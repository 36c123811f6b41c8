"""`env.action_history`."""

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import rollcast
from rollcast.actors.policies.history import History
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.emulators.android.play.timing import too_late
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.networks.policy import network_of
from rollcast.shared.storage.migrations import migrated_config
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import POLICY_ENVS, SMALL_PPO
from tests.rollcast.test_default_learners import QUICK

LAGGING = f"{POLICY_ENVS}:Lagging"
HYBRID = spaces.Tuple([spaces.Discrete(3, start=5), spaces.Box(0, 4, (1,))])
SPEC = describe(spaces.Box(-1, 1, (1,)), HYBRID).model_copy(update={"action_history": 3})
ANDROID = {"env.id": "android", "android.profile": "hillclimb", "android.virtual": 1}


def test_an_action_is_seen_as_its_numbers_and_then_its_choices():
    features = ActionCodec(SPEC.action).features(np.float32([[3, 5], [0, 7]]))
    assert features.tolist() == [[0.5, 1, 0, 0], [-1, 0, 0, 1]]


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=30))
def test_replay_shows_the_latest_actions_that_the_actor_saw(events):
    actor, buffer, codec = History(SPEC), ReplayBuffer(SPEC, 100), ActionCodec(SPEC.action)
    random, rows, taken = np.random.default_rng(0), {}, {}
    for number, (slot, begins) in enumerate(events):
        slots = np.array([slot])
        if begins or slot not in rows:
            actor.reset(slots)
            rows[slot], taken[slot] = np.zeros(1, row_dtype(SPEC)), [np.zeros(4)] * 3
            rows[slot]["stream"] = number
        buffer.append(row := rows[slot])
        seen = actor.push(slots, row["observation"])["latest_actions"]
        for _ in ("chosen", "overruled"):
            actor.take(slots, action := codec.uniform(random, 1)[0])
        np.testing.assert_array_equal(seen[0], taken[slot][-3:])
        np.testing.assert_array_equal(
            seen, buffer.observations(np.array([number]))["latest_actions"]
        )
        row["step"], row["action"] = row["step"] + 1, action
        taken[slot].append(codec.features(action)[0])


@pytest.mark.parametrize("algo", ["dqn", "ppo"])
def test_a_delayed_lever_is_learnt_and_exported(lab, algo):
    base = SMALL_PPO | {"algo.policy_lr": 5e-3} if algo == "ppo" else QUICK
    settings = {"env.action_history": 2, "algo.gamma": 0.8}
    lab.learn(LAGGING, 2_000 if algo == "ppo" else 1_000, settings, base=base, algo=algo)
    policy, blank = rollcast.load_policy(lab.run_dir), np.float32([0])
    chosen = np.array([policy.act(blank) for _ in range(8)])
    assert np.diff(chosen).all()  # a policy that saw no actions would always choose the same

    assert "`latest_actions` has a row" in lab.call("export", lab.run_dir, "--onnx=policy.onnx")
    one_hots = np.pad(np.eye(2, dtype=np.float32)[chosen - 1], ((2, 0), (0, 0)))
    latest = np.stack([one_hots[step : step + 2] for step in range(8)])
    inputs = {"observation": np.zeros((8, 1), np.float32), "latest_actions": latest}
    [exported] = onnxruntime.InferenceSession(lab.folder / "policy.onnx").run(["action"], inputs)
    np.testing.assert_array_equal(exported, chosen)


def test_it_works_beside_an_own_encoder_and_a_shield_and_cannot_change(lab):
    (lab.folder / "own.py").write_text(
        "import torch\n"
        "def encoder(shape): return torch.nn.Linear(*shape, 5)\n"
        "def nominal(seen): return 1\n"
    )
    own = {
        "algo.encoder": f"{lab.folder}/own.py:encoder",
        "calf.nominal": f"{lab.folder}/own.py:nominal",
    }
    lab.learn(LAGGING, 300, own | {"env.action_history": 2, "calf.q_max": 100}, algo="dqn")
    assert lab.status().updates["critic"] > 0
    refusal = lab.run("train", f"--run-dir={lab.run_dir}", "--set=env.action_history=3", code=2)
    assert "env.action_history is 3, not 2" in refusal


def test_a_clone_does_not_learn_to_repeat_itself(lab):
    """Its teacher does, and nothing else foretells what that will choose."""
    (lab.folder / "teacher.py").write_text(
        "import itertools\n"
        "steps = itertools.count()\n"
        "def act(seen): return 1 + next(steps) // 20 % 2\n"
    )
    given = (f"--env={LAGGING}", "--set=env.action_history=2")
    lab.call("record", *given, "--scripted=teacher.py:act", "--episodes=40", "--out=demos")
    cloned = lab.json("pretrain", *given, "--demos=demos", "--updates=100", "--json")
    artefact = RunDirectory(lab.folder / cloned["run_dir"]).checkpoints.initial()["default"]
    repeated = torch.eye(2)[:, None].expand(2, 2, 2)
    pi, _ = network_of(artefact)({"observation": torch.zeros(2, 1), "latest_actions": repeated})
    assert pi.log_prob(torch.arange(2)[:, None]).exp().mean() < 0.6


def test_a_new_android_run_has_it_and_a_stored_one_goes_on_without():
    assert resolve(ANDROID).env.action_history == 4
    assert migrated_config({"env": {"id": "android"}})["env"]["action_history"] == 0


def test_a_delay_that_it_does_not_cover_is_named():
    assert too_late(0.17, 0.066, 4) is None
    assert "env.action_history = 5" in too_late(0.21, 0.066, 4)
