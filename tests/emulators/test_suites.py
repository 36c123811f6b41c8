"""The benchmark suites, by their usual ids, with their real packages."""

import dataclasses
import importlib.util
import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from rollcast import read_replay
from rollcast.emulators import factories, suites
from rollcast.emulators.opening import open_batch
from rollcast.emulators.rendering import as_rgb, frame_of
from rollcast.launch.in_process import env_objects
from rollcast.shared.config.layers import resolve
from rollcast.shared.errors import UserError
from tests.lab import require

PONG, BREAKOUT = "ALE/Pong-v5", "MinAtar/Breakout-v1"
CHEETAH, GRID = "dm_control/cheetah-run-v0", "MiniGrid-Empty-5x5-v0"


def installed(env_id):
    suite = suites.of(env_id)
    require(all(map(importlib.util.find_spec, suite.modules)), f"the {suite.extra} extra")
    return env_id


def make(env_id, **kwargs):
    return factories.find(installed(env_id))(kwargs, 1)


def spec_of(env_id, **settings):
    batch = open_batch(resolve({"env.id": env_id, **settings}), 1)
    batch.close()
    return batch.spec.policies["default"]


def printed_by(program):
    """In a new interpreter with no display. Its errors are included."""
    variables = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "MUJOCO_GL")}
    command = [sys.executable, "-P", "-c", f"from rollcast.emulators import factories\n{program}"]
    return subprocess.check_output(command, env=variables, stderr=subprocess.STDOUT, text=True)


def test_atari_has_the_standard_preprocessing_and_prints_nothing(capfd):
    env = make(PONG)
    observation, before = env.reset(seed=0)
    after = env.step(0)[-1]
    assert (observation.shape, observation.dtype) == ((84, 84), np.uint8)
    assert 1 <= before["episode_frame_number"] <= 30
    assert after["episode_frame_number"] == before["episode_frame_number"] + 4
    assert env.unwrapped.ale.getFloat("repeat_action_probability") == 0.25
    assert frame_of(env).shape == (210, 160, 3)
    assert env.metadata["render_fps"] == 15
    assert capfd.readouterr() == ("", "")


def test_an_atari_episode_is_a_whole_game_with_its_own_rewards():
    env = make("ALE/SpaceInvaders-v5")
    lives, rewards, terminated = {env.reset(seed=0)[1]["lives"]}, [], False
    while not terminated:
        _, reward, terminated, _, info = env.step(1)
        lives.add(info["lives"])
        rewards.append(reward)
    assert lives >= {1, 2, 3}
    assert max(rewards) > 1


def test_only_a_bare_atari_id_is_preprocessed_and_stacked():
    bare, raw = spec_of(installed(PONG), **{"actors.envs": 2}), spec_of(f"ale_py:{PONG}")
    assert (bare.observation.shape, bare.frames) == ((84, 84), 4)
    assert (raw.observation.shape, raw.frames) == ((210, 160, 3), 1)
    assert resolve({"env.id": PONG, "env.frame_stack": 1}).env.frame_stack == 1


@pytest.mark.parametrize(
    ("kwargs", "shape"),
    [
        ({"frameskip": 2}, (84, 84)),
        ({"obs_type": "ram"}, (128,)),
        ({"obs_type": "rgb", "continuous": True}, (84, 84, 3)),
    ],
)
def test_atari_takes_ales_arguments(kwargs, shape):
    env = make(PONG, **kwargs)
    before = env.reset()[1]["frame_number"]
    observation, *_, info = env.step(env.action_space.sample())
    assert observation.shape == shape
    assert info["frame_number"] - before == kwargs.get("frameskip", 4)


@pytest.mark.parametrize(
    ("name", "value"),
    [("frameskip", [2, 5]), ("frameskip", 0), ("obs_type", "grey"), ("sound_obs", True)],
)
def test_an_argument_that_atari_cannot_take_is_named(name, value):
    with pytest.raises(UserError, match=f"env.kwargs.{name}"):
        make(PONG, **{name: value})


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_seed_repeats_a_minatar_game_whatever_was_played_before(game):
    env = make(f"MinAtar/{game}-v1", sticky_action_prob=0.9)

    def play(seed, action):
        return np.array([env.reset(seed=seed)[0], *(env.step(action)[0] for _ in range(50))])

    first = play(0, 1)
    play(1, 2)
    assert (play(0, 1) == first).all()
    assert (first.shape[1:3], first.dtype) == ((10, 10), bool)


def test_a_minatar_run_repeats(lab, tmp_path):
    def replay(name):
        lab.run_dir = tmp_path / name
        lab.learn(installed(BREAKOUT), 120)
        return read_replay(lab.run_dir)

    np.testing.assert_equal(replay("first"), replay("second"))


@pytest.mark.parametrize("env_id", [BREAKOUT, GRID])
def test_a_grid_is_drawn_large_enough_to_watch(env_id):
    env = make(env_id)
    env.reset(seed=0)
    picture = as_rgb(frame_of(env))
    assert picture.any()
    assert len(picture) > 100


def test_minigrid_has_no_mission():
    parts = dict(spec_of(installed(GRID)).observation.parts)
    assert {name: leaf.shape for name, leaf in parts.items()} == {
        "direction": (),
        "image": (7, 7, 3),
    }


def test_dm_control_runs_quietly_to_a_truncation_with_no_opengl():
    program = f"""
import sys
sys.modules["OpenGL"] = None
env = factories.find({installed(CHEETAH)!r})({{}}, 1)
env.reset(seed=0)
ends = [env.step(env.action_space.sample())[2:4] for _ in range(1_000)]
print(ends.index((False, True)), env.metadata["render_fps"])
"""
    assert printed_by(program) == "999 100.0\n"


@pytest.mark.parametrize("env_id", [PONG, BREAKOUT, CHEETAH, GRID])
def test_a_suites_id_is_the_callers_own_only_if_it_was_changed(env_id, monkeypatch):
    factories.find(installed(env_id))
    assert env_objects.of(env_id) is None
    changed = dataclasses.replace(gymnasium.spec(env_id), max_episode_steps=7)
    monkeypatch.setitem(gymnasium.registry, env_id, changed)
    assert env_objects.of(env_id).name == f"own-{env_id}"


def test_a_misspelt_game_gets_a_suggestion():
    with pytest.raises(UserError, match=f"unknown environment.*{PONG}"):
        factories.find(installed("ALE/Pnog-v5"))


def test_a_missing_package_names_its_extra():
    extras = {
        PONG: "atari",
        BREAKOUT: "minatar",
        CHEETAH: "dm-control",
        GRID: "minigrid",
        "LunarLander-v3": "box2d",
        "Hopper-v5": "mujoco",
    }
    program = f"""
import sys
for name in ("ale_py", "minatar", "dm_control", "minigrid", "Box2D", "mujoco"):
    sys.modules[name] = None
for env_id in {list(extras)}:
    try:
        factories.find(env_id)
    except factories.UserError as error:
        print(error)
"""
    for line, (env_id, name) in zip(printed_by(program).splitlines(), extras.items(), strict=True):
        assert line.startswith(f"{env_id} needs")
        assert f"pip install '.[{name}]'" in line
