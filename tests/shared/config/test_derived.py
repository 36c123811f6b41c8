import pytest

from rollcast import recipes, settings
from rollcast.shared.config.layers import resolve


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_sac_and_td3_clip_no_gradient(algo):
    assert resolve({"algo.name": algo}).algo.max_grad_norm == 0


def test_the_recipe_with_the_papers_settings_neither_clips_nor_scales():
    layer = settings.changes_of(recipes.available()["halfcheetah-sac"], settings.Flags(), [])
    algo = resolve(layer).algo
    assert (algo.max_grad_norm, algo.normalize_observations, algo.reward_scale) == (0, False, 1)


@pytest.mark.parametrize(
    ("given", "interval"),
    [({}, 2), ({"algo.policy_interval": 3}, 3), ({"algo.target_interval": 1}, 1)],
)
def test_td3_moves_its_targets_with_its_policy(given, interval):
    assert resolve({"algo.name": "td3"}, given).algo.target_interval == interval


@pytest.mark.parametrize(
    ("given", "rollout", "capacity"),
    [
        ({"actors.envs": 4}, 1_024, 100_000),
        ({"actors.envs": 512, "actors.count": 1}, 16_384, 100_000),
        ({"actors.envs": 512}, 32_768, 196_608),
        ({"actors.envs": 512, "replay.capacity": 60_000}, 10_000, 60_000),
        ({"actors.envs": 512, "algo.rollout_steps": 256}, 256, 100_000),
        ({"algo.rollout_steps": "1e5"}, 100_000, 600_000),
    ],
)
def test_ppos_rollout_grows_with_the_environments(given, rollout, capacity):
    config = resolve({"algo.name": "ppo"}, given)
    assert (config.algo.rollout_steps, config.replay.capacity) == (rollout, capacity)


def test_a_policys_own_interval_moves_its_targets_too():
    config = resolve({"algo.name": "td3", "policies.slow.algo.policy_interval": 5})
    assert config.of("slow").algo.target_interval == 5


def test_a_vector_of_a_size_of_its_own_gets_a_rollout_to_match(lab):
    (lab.folder / "many.py").write_text(
        "import gymnasium\nmake = lambda: gymnasium.make_vec('CartPole-v1', 512)\n"
    )
    config = lab.json("config", "--env=many.py:make", "--algo=ppo", "--actors=1")
    assert config["algo"]["rollout_steps"] == 32 * 512
