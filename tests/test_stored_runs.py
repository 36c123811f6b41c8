"""Runs that earlier releases stored. Add to tests/fixtures, and never change what is there."""

import shutil

import pytest

import rollcast
from rollcast.broker.storage.store import Store
from rollcast.shared.data import demonstrations
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import ROOT

# 420 steps of Pendulum, with priorities, a normaliser, two-step returns and a buffer of 300 rows.
FORMAT_1 = ROOT / "tests" / "fixtures" / "run-format-1"
# 340 steps of PPO on CartPole, with two frames stacked, from a clone of demos-format-1.
FORMAT_2 = FORMAT_1.with_name("run-format-2")
# 400 steps of tanks, one against one, with a curriculum and two past policies.
SELF_PLAY = FORMAT_1.with_name("run-format-2-self-play")
# 200 steps of the point mass, under the shield.
SHIELDED = FORMAT_1.with_name("run-format-2-shielded")
# 300 steps of Pendulum, with measured scales and a fingerprint.
FORMAT_3 = FORMAT_1.with_name("run-format-3")
# 200 steps of TD3 on Pendulum, with checkpoints of format 2.
CHECKPOINT_2 = FORMAT_1.with_name("run-format-3-checkpoint-2")
# 140 steps each, of Pendulum and of CartPole.
FLASHSAC, DQN = (FORMAT_1.with_name(f"run-format-3-{name}") for name in ("flashsac", "dqn"))
# 140 steps of FlashSAC on golf, with a GRU.
GOLF = FORMAT_1.with_name("run-format-3-golf")
# 96 steps, of which a person took every fourth, with an action history of 2.
CORRECTED = FORMAT_1.with_name("run-format-3-corrections")
# A search of one trial on Pendulum, whose run has two evaluated policies and a random return.
SWEEP = FORMAT_1.with_name("sweep-format-1")


def go_on(lab, steps):
    rollcast.train(run_dir=lab.run_dir, steps=steps, in_process=True, quiet=True)


def test_format_1_opens_whole(lab):
    shutil.copytree(FORMAT_1, lab.run_dir)
    status = lab.json("status", lab.run_dir, "--json")
    assert (status["state"], status["env_steps"], status["weights_version"]) == (
        "finished",
        420,
        41,
    )
    assert status["updates"] == {"critic": 320, "policy": 320}

    replay = rollcast.read_replay(lab.run_dir)
    assert {len(array) for array in replay.values()} == {297}
    assert {key: array.sum(dtype=float) for key, array in replay.items()} == pytest.approx(
        {
            "observation": -153.0234433,
            "action": 141.7581104,
            "reward": -3691.9632700,
            "next_observation": -163.0529218,
            "discount": 291.1193930,
        }
    )
    for checkpoint in ("latest", "best"):
        policy = rollcast.load_policy(lab.run_dir, checkpoint=checkpoint)
        assert policy.act([1, 0, 0.5]).item() == pytest.approx(0.403169, abs=1e-5)


def test_format_1_goes_on_training_with_its_optimisers(lab):
    shutil.copytree(FORMAT_1, lab.run_dir)
    lab.run("train", f"--run-dir={lab.run_dir}", "--steps=460")
    snapshots = RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].snapshots
    assert [own[f"{part}_optimizer.step_0"] for part, own in snapshots.items()] == [360, 360]
    assert snapshots["policy"]["temperature_optimizer.step_0"] == 360


def test_format_1_keeps_its_flat_encoder():
    assert RunDirectory(FORMAT_1).config().algo.encoder == "flat"


def test_earlier_formats_keep_the_scaling_and_settings_that_they_began_with():
    for run, normalizes in ((FORMAT_1, True), (SELF_PLAY, False), (SHIELDED, False)):
        algo = RunDirectory(run).config_under({"steps": 10_000}).algo
        assert (algo.scaling, algo.normalize_observations) == ("fixed", normalizes)
        assert (algo.reward_scale, algo.target_interval, algo.bfloat16) == (1, 1, False)
        assert algo.max_grad_norm > 0
        assert RunDirectory(run).config().init.pull_steps == 0


def test_format_3_opens_whole_and_goes_on_only_with_its_own_environment(lab):
    shutil.copytree(FORMAT_3, lab.run_dir)
    assert [array.sum(dtype=float) for array in rollcast.read_replay(lab.run_dir).values()] == (
        pytest.approx([92.6448801, 120.4596268, -1927.6327526, 95.0073976, 297.0000029])
    )
    action = rollcast.load_policy(lab.run_dir).act([1, 0, 0.5])
    assert action.item() == pytest.approx(0.752946, abs=1e-5)
    lab.run("train", f"--run-dir={lab.run_dir}", "--set=env.kwargs.g=10", code=2)
    go_on(lab, 340)
    snapshots = RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].snapshots
    assert [own[f"{part}_optimizer.step_0"] for part, own in snapshots.items()] == [240, 240]


def test_a_checkpoint_of_format_2_opens_whole_and_goes_on(lab):
    shutil.copytree(CHECKPOINT_2, lab.run_dir)
    replay = rollcast.read_replay(lab.run_dir)
    assert [array.sum(dtype=float) for array in replay.values()] == pytest.approx(
        [23.7739847, 46.4000545, -1083.8313365, 18.4877101, 198.0000019]
    )
    action = rollcast.load_policy(lab.run_dir).act(replay["observation"][0])
    assert action.item() == pytest.approx(0.441449, abs=1e-5)
    go_on(lab, 240)
    snapshots = RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].snapshots
    assert [own[f"{part}_optimizer.step_0"] for part, own in snapshots.items()] == [140, 70]


def test_format_2_opens_whole_and_goes_on_from_the_step_that_it_had_got_to(lab):
    shutil.copytree(FORMAT_2, lab.run_dir)
    replay = rollcast.read_replay(lab.run_dir)
    assert [array.sum(dtype=float) for array in replay.values()] == pytest.approx(
        [43.4684092, 179, 340, 44.7613907, 320.7600031]
    )
    policy = rollcast.load_policy(lab.run_dir)
    assert [policy.act([0, 0, 0.1 * side, side]) for side in (1, -1, -1, 1)] == [1, 0, 1, 1]
    directory = RunDirectory(lab.run_dir)
    spec = directory.checkpoints.initial()["default"].architecture.spec
    episodes = demonstrations.read(FORMAT_2.with_name("demos-format-1"), spec, as_transitions=True)
    assert [rows["reward"].sum() for rows in episodes] == [20, 20]

    # The 20 steps that were left over make one more rollout with 44 new ones.
    lab.run("train", f"--run-dir={lab.run_dir}", "--steps=384")
    snapshots = directory.checkpoints.latest().policies["default"].snapshots
    assert [own[f"{part}_optimizer.step_0"] for part, own in snapshots.items()] == [24, 20]


def test_a_run_of_self_play_opens_whole_and_goes_on(lab):
    shutil.copytree(SELF_PLAY, lab.run_dir)
    replay = rollcast.read_replay(lab.run_dir, "blue")
    sums = [replay[name].sum(dtype=float) for name in ("reward", "action")]
    assert (len(replay["reward"]), sums) == (99, pytest.approx([-1.4702, 56.0650878]))
    first = {name: array[0] for name, array in replay["observation"].items()}
    action = rollcast.load_policy(lab.run_dir, "blue").act(first)
    assert action == pytest.approx([0.078147, 0.349042, 0.207339, 0.184275], abs=1e-5)
    past = RunDirectory(lab.run_dir).past
    assert [past.load(steps).env_steps for steps in past.steps()] == [203, 400]

    go_on(lab, 440)
    assert lab.json("status", lab.run_dir, "--json")["env_steps"] == 440


def test_a_shielded_run_opens_with_the_critic_that_certifies_its_first_step_only():
    start = rollcast.read_replay(SHIELDED)["observation"][0]
    shielded, bare = (rollcast.load_policy(SHIELDED, bare=bare) for bare in (False, True))
    actions = [policy.act(start).item() for policy in (shielded, shielded, bare, bare)]
    assert actions == pytest.approx([3.438119, -2.003938, 3.438119, 3.438119], abs=1e-4)


def test_a_shielded_run_goes_on_and_gains_a_fingerprint(lab):
    shutil.copytree(SHIELDED, lab.run_dir)
    go_on(lab, 240)
    assert lab.status().env_steps == 240
    assert "env.kwargs" in RunDirectory(lab.run_dir).identity().fingerprint


def test_a_profile_of_format_1_is_calibrated_and_reads_its_frame(lab):
    profile = FORMAT_1.with_name("profile-format-1")
    assert "is calibrated" in lab.call("android", "calibrate", "check", profile)
    [seen] = lab.json("android", "read", profile, profile / "frame.png", "--json")["images"]
    assert seen["screen"] == "racing"
    values = {name: read["value"] for name, read in seen["readings"].items() if read["reliable"]}
    assert values == pytest.approx({"distance": 3_058, "fuel": 0.95}, abs=0.02)


def test_a_run_of_flashsac_opens_whole_and_goes_on(lab):
    shutil.copytree(FLASHSAC, lab.run_dir)
    replay, policy = rollcast.read_replay(lab.run_dir), rollcast.load_policy(lab.run_dir)
    assert replay["reward"].sum() == pytest.approx(-773.6242326)
    actions = [policy.act(each).item() for each in replay["observation"][:27:9]]
    assert actions == pytest.approx([1.787408, -1.368945, -1.867627], abs=1e-4)
    go_on(lab, 160)
    snapshots = RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].snapshots
    assert [own[f"{part}_optimizer.step_0"] for part, own in snapshots.items()] == [60, 30]


def test_a_run_of_dqn_opens_whole_and_goes_on(lab):
    shutil.copytree(DQN, lab.run_dir)
    replay, policy = rollcast.read_replay(lab.run_dir), rollcast.load_policy(lab.run_dir)
    assert replay["reward"].sum() == 140
    assert [policy.act(each) for each in replay["observation"][:54:9]] == [0, 0, 0, 1, 0, 1]
    go_on(lab, 160)
    snapshots = RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].snapshots
    assert snapshots["critic"]["optimizer.step_0"] == 30


def test_a_run_with_memory_masks_and_a_hybrid_action_opens_whole_and_goes_on(lab):
    shutil.copytree(GOLF, lab.run_dir)
    replay, policy = rollcast.read_replay(lab.run_dir), rollcast.load_policy(lab.run_dir)
    stored = (*replay["action"].values(), replay["action_mask"])
    assert [array.sum(dtype=float) for array in stored] == pytest.approx([78, 63.8256237, 298])
    powers = [policy.act([50], [1, 1, 0])["power"].item() for _ in range(2)]
    assert powers == pytest.approx([0.969832, 0.875366], abs=1e-4)
    go_on(lab, 160)
    snapshots = RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].snapshots
    assert snapshots["policy"]["choices.optimizer.step_0"] == 30


def test_a_run_with_corrections_and_an_action_history_opens_whole_and_goes_on(lab):
    directory = RunDirectory(shutil.copytree(CORRECTED, lab.run_dir))
    policy = rollcast.load_policy(lab.run_dir)
    forces = [policy.act([1])["force"].item() for _ in range(3)]
    assert forces == pytest.approx([6.192974, 1.230719, 3.040241], abs=1e-3)
    # Its environment shares a file with those of other tests.
    rollcast.train(run_dir=lab.run_dir, steps=104, in_process=True, accept_env_change=True)
    store = Store.load(directory.replay, directory.config(), directory.identity().spec)
    assert len(store.buffers["default"].corrections()) == 26


def test_a_sweep_of_format_1_goes_on_and_its_run_keeps_its_older_policy(lab):
    shutil.copytree(SWEEP, lab.folder / "sweep")
    flags = ["--vary=algo.gamma=0.9..0.99", "--trials=2", "--seeds=1", "--out=sweep"]
    said = lab.run("sweep", "sweep/trial-000/config.json", *flags)
    assert "trial-000 (gamma=0.9494), seed 0: -1210" in said
    assert "trial-001" in said
    lab.run_dir = lab.folder / "sweep/trial-000/seed-0"
    assert rollcast.load_policy(lab.run_dir, checkpoint=220).steps == 224
    assert lab.status().policies["default"].random.episodes == 1
