from pathlib import Path

import pytest
from gymnasium import spaces

from rollcast import recipes, settings
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from tests.broker.bench import Bench


def request(source=None, *overrides, **flags):
    empty = dict.fromkeys(["env", "algo", "actors", "steps", "seed", "run_dir"])
    return settings.request(source, settings.Flags(**empty | flags), overrides)


def test_overrides_beat_flags_and_flags_beat_the_file():
    config = request(
        {"steps": 1, "seed": 1, "algo": {"gamma": 0.5}}, "seed=3", steps="2", seed=2
    ).config()
    assert (config.algo.gamma, config.steps, config.seed) == (0.5, 2, 3)


def test_the_default_folder_continues_a_run_only_if_its_settings_are_the_same():
    folder = request(None, "algo.gamma=0.9").directory.path
    assert request({"algo": {"gamma": "9e-1"}}, steps=99, actors=5).directory.path == folder
    assert request(None, "algo.gamma=0.8").directory.path != folder
    assert request(seed=1).directory.path == Path("runs/Pendulum-v1-flashsac-seed1")


def test_an_environment_file_is_found_beside_its_config(tmp_path):
    (tmp_path / "game.py").touch()
    (tmp_path / "c.yaml").write_text("env: {id: 'game.py:make'}")
    assert request(tmp_path / "c.yaml").config().env.id == f"{tmp_path}/game.py:make"


@pytest.mark.parametrize("name", recipes.available())
def test_each_recipe_is_a_valid_config_for_its_own_environment(name):
    word = {"atari": "ale/"}.get(name, name.removeprefix("calf-").partition("-")[0])
    assert word in request(name.upper()).config().env_kind.title.lower()


def test_a_key_of_ppo_means_ppo_unless_another_algorithm_is_named(tmp_path):
    def fitted(action, **flags):
        spec = Spec(policies={"default": describe(spaces.Discrete(2), action)})
        asked = request(None, "algo.clip=0.1", run_dir=tmp_path, **flags)
        return asked.fitted(spec, has_gpu=False).config()

    assert fitted(spaces.MultiBinary(2)).algo.clip == 0.1
    assert fitted(spaces.Discrete(2), algo="PPO").algo.clip == 0.1
    assert fitted(spaces.Discrete(2)).algo.name == "ppo"
    with pytest.raises(UserError, match="a setting of ppo, not of sac"):
        fitted(spaces.Discrete(2), algo="sac")


@pytest.mark.parametrize(
    ("source", "flags", "planned"),
    [
        ({"steps": 400}, {}, 800),
        ({"steps": 600}, {}, 800),
        ({"steps": 900}, {}, 900),
        ({"steps": 400}, {"steps": 600}, 600),
        (None, {"steps": 400}, 500),
    ],
)
def test_only_a_flag_lowers_a_budget_and_never_below_what_is_done(tmp_path, source, flags, planned):
    Bench(tmp_path, steps=800).push(1, steps=500)
    assert request(source, run_dir=tmp_path, **flags).config().steps == planned


def test_a_file_sets_the_budget_of_a_run_that_has_not_begun(tmp_path):
    Bench(tmp_path, steps=800)
    assert request({"steps": 400}, run_dir=tmp_path).config().steps == 400
