"""The hill-climbing game, as a Gymnasium environment."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rollcast import baselines
from rollcast.emulators.android.game.task import Task, TaskState
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.emulators.worlds.hillclimb.hills import Hills
from rollcast.emulators.worlds.hillclimb.race import Race
from rollcast.shared.android_profiles import files

ID = "rollcast/HillClimb-v0"


def distance_with(pedal, seed):
    race = Race(seed)
    while not race.outcome:
        race.advance(0.066, pedal)
    return race.distance, race.outcome


@pytest.mark.parametrize("modules", ["rollcast, gymnasium", "gymnasium, rollcast"])
def test_importing_rollcast_registers_it(modules):
    subprocess.run(
        [sys.executable, "-P", "-c", f"import {modules}; gymnasium.spec({ID!r})"], check=True
    )


def test_it_keeps_gymnasiums_rules_and_follows_its_seed():
    check_env(gymnasium.make(ID).unwrapped, skip_render_check=True)


def test_hills_differ_by_seed_and_get_steeper():
    slopes = np.abs(np.diff(Hills(0).ys))
    assert slopes[:200].max() < slopes[400:800].max() < slopes[2_500:3_500].max()
    assert not np.allclose(Hills(0).ys, Hills(1).ys)


def test_holding_the_gas_down_crashes_early_and_standing_runs_dry():
    distances, outcomes = zip(*(distance_with(1, seed) for seed in range(20)), strict=True)
    assert np.mean(distances) < 300
    assert set(outcomes) == {"crashed"}
    assert distance_with(0, seed=0) == (pytest.approx(0, abs=0.5), "out of fuel")


def test_the_rule_baseline_drives_200_metres():
    env, rule, distances = gymnasium.make(ID), baselines.HillClimb(), []
    for seed in range(3):
        (observation, info), is_over = env.reset(seed=seed), False
        rule.reset()
        while not is_over and info["distance"] < 400:
            observation, _, is_over, _, info = env.step(rule.act(observation))
        distances.append(info["distance"])
    assert np.mean(distances) > 200


def test_its_observations_are_those_that_the_profile_reads_from_its_screen():
    game, env = files.load("hillclimb"), gymnasium.make(ID, render_mode="rgb_array")
    screen_reader = ScreenReader(game)
    env.reset(seed=4)
    task_state = TaskState(Task(game), screen_reader.readings(screen_reader.view(env.render())), 0)
    for step in range(1, 60):
        observation, reward, *_ = env.step(1)
        frame = env.render()
        read = task_state.advance(
            frame, screen_reader.readings(screen_reader.view(frame)), step * 0.066
        )
        seen = task_state.observe(frame)
        assert (seen["screen"] == observation["screen"]).all()
        assert seen["signals"] == pytest.approx(observation["signals"], abs=0.03)
        assert read == pytest.approx(reward)
