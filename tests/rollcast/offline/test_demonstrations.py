"""Scripted policies, recording them, cloning them, and training on from there."""

import shutil

import av
import numpy as np
import pytest

import rollcast
from tests.lab import ENVS, SMALL, USERS_CODE, sets

COUNTER = f"--env={ENVS}:Counter"


def scripted(name):
    return f"--scripted={USERS_CODE}:{name}"


@pytest.mark.parametrize(
    ("env", "teacher", "at_random", "algo"),
    [("CartPole-v1", "balance", 22, "sac"), ("MountainCarContinuous-v0", "rock", -7, "ppo")],
)
def test_a_clone_of_20_episodes_nears_its_teacher_and_another_algorithm_starts_from_it(
    lab, env, teacher, at_random, algo
):
    played = [f"--env={env}", "--set=env.kwargs.max_episode_steps=200"]
    scoring = ["--episodes=10", "--seed=7", "--json"]
    lab.call("record", *played, scripted(teacher), "--episodes=20", "--out=demos")
    networks = sets({"algo.hidden": [64, 64], "algo.normalize_observations": True})
    flags = ["--demos=demos", "--run-dir=clone", "--updates=1000", *networks]
    cloned = lab.json("pretrain", *played, *flags, "--json")
    assert cloned["episodes"] == 20
    assert cloned["held_out_steps"] == pytest.approx(cloned["steps"] / 10, rel=0.2)
    assert cloned["held_out_score"] > 0.8

    taught = lab.json("eval", *played, scripted(teacher), *scoring)["mean_return"]
    learnt = lab.json("eval", "clone", *scoring)["mean_return"]
    assert taught > at_random + 90
    assert learnt - at_random >= 0.9 * (taught - at_random)

    # It inherits the environment and the networks. While it is held, its actions stay the same.
    clone = rollcast.load_policy(lab.folder / "clone")
    flags = [f"--run-dir={lab.run_dir}", f"--algo={algo}", "--set=eval.interval=0"]
    flags += ["--in-process"]
    flags += ["--demos=demos", "--set=algo.updates_per_step=0.1"] if algo == "sac" else []
    lab.call("train", "--init=clone", "--steps=1200", "--set=init.hold_steps=1201", *flags)
    status, held = lab.status(), rollcast.load_policy(lab.run_dir)
    assert status.updates["critic"] > 0 == status.updates["policy"]
    assert status.recent_return > (at_random + taught) / 2  # with no random warm-up
    for observation in rollcast.read_replay(lab.run_dir)["observation"][::50]:
        np.testing.assert_allclose(held.act(observation), clone.act(observation), atol=1e-6)

    shutil.rmtree(lab.folder / "clone")
    flags = ["--steps=1800", "--set=init.hold_steps=0", *["--in-process"] * (algo == "ppo")]
    lab.run("train", f"--run-dir={lab.run_dir}", *flags)
    assert lab.status().updates["policy"] > 0


def test_pretraining_again_keeps_the_settings_and_another_algorithm_takes_its_networks(lab):
    np.savez(lab.folder / "d.npz", observation=np.zeros((9, 4)), action=np.zeros(8))
    flags = ["pretrain", "--demos=d.npz", "--run-dir=clone", "--updates=1"]
    lab.call(*flags, "--env=CartPole-v1", "--algo=ppo")
    lab.call(*flags)
    for source in ("--run-dir=clone", "--init=clone"):
        config = lab.json("config", source, "--algo=sac")
        assert (config["env"]["id"], config["algo"]["hidden"]) == ("CartPole-v1", [64, 64])
    refusal = lab.call("train", "--init=clone", "--set=algo.hidden=[8]", code=2)
    assert "Add --set 'algo.hidden=[64, 64]'" in refusal


def test_a_recording_has_the_documented_layout_and_never_overwrites(lab):
    flags = [COUNTER, scripted("Countdown"), "--episodes=2", "--out=a/b"]
    lab.call("record", *flags)
    lab.call("record", *flags, "--set=env.kwargs.terminates=true", "--set=env.kwargs.length=2")
    _, second, third, _ = (dict(np.load(path)) for path in sorted((lab.folder / "a/b").iterdir()))
    assert {name: array.tolist() for name, array in third.items()} == {
        "format": 1,
        "observation": [[0, 0], [0, 1], [0, 2]],
        "action": [[0.75], [0.5]],
        "reward": [1, 1],
        "terminated": True,
    }
    assert (second["action"][0], len(second["action"]), second["terminated"]) == (0.75, 5, False)


@pytest.mark.parametrize("name", ["film.mp4", "film.GIF"])
def test_eval_reports_lengths_and_info_and_films_each_step(lab, name):
    flags = [f"--env={ENVS}:Filmed", scripted("Countdown"), "--episodes=1", f"--video={name}"]
    scored = lab.json("eval", *flags, "--json")
    assert (scored["lengths"], scored["mean_length"], scored["info"]) == ([5], 5, {"steps": 5})
    with av.open(str(lab.folder / name)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert frames[0].shape == (34, 48, 3)
    assert [frame.mean() for frame in frames] == pytest.approx([0, 50, 100, 150, 200], abs=3)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["eval", COUNTER, scripted("two_numbers")], "not in the action space: Box of shape (1,)"),
        (["eval", COUNTER, scripted("broken")], "raised IndexError"),
        (["eval", COUNTER, scripted("countdown")], "Did you mean Countdown?"),
        (["eval", COUNTER, scripted("Countdown"), "--video=v.avi"], "ends in .mp4"),
        (
            [
                "eval",
                f"--env={ENVS}:Faulty",
                "--set=env.kwargs.fault=0",
                scripted("Countdown"),
                "--video=v.mp4",
            ],
            "cannot be filmed",
        ),
        (["record", scripted("Countdown"), "--out=d"], "Say what is to be played"),
        (["pretrain", "--demos=wrong.npz"], "wrong.npz is not a demonstration of this environment"),
        (
            ["train", "--demos=wrong.npz", *sets(SMALL)],
            "`observation` has the shape (6, 2), where (6, 3)",
        ),
        (["train", "--demos=wrong.npz", "--algo=ppo"], "demos.path is for off-policy"),
        (["train", "--init=nowhere"], "init.policy: nowhere is not a run directory"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(lab, command, message):
    np.savez(
        lab.folder / "wrong.npz",
        observation=np.zeros((6, 2)),
        action=np.zeros(5),
        reward=np.zeros(5),
    )
    output = lab.call(*command, code=2)
    assert message in output
    assert "Traceback" not in output
    assert [path.name for path in lab.folder.iterdir()] == ["wrong.npz"]


def test_a_clone_pays_no_heed_to_a_reading_that_never_varied_for_it(lab):
    angles = np.linspace(-3, 3, 41)
    seen = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    np.savez(lab.folder / "still.npz", observation=seen, action=seen[:-1, 1:2])
    flags = ("--env=Pendulum-v1", "--updates=50", "--set=algo.hidden=[16]", "--run-dir=run")
    lab.call("pretrain", "--demos=still.npz", *flags)
    policy = rollcast.load_policy(lab.run_dir)
    assert policy.act([0, 1, 0]) == policy.act([0, 1, 0.001]) == policy.act([0, 1, 8])
    assert policy.act([0, 1, 0]) > policy.act([0, -1, 0])
