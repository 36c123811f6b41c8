"""Minari's datasets, read and written."""

import json
import warnings

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import rollcast
from tests.lab import ENVS


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


def collect(env, act, dataset_id, episodes):
    collector = minari.DataCollector(env)
    for seed in range(episodes):
        (observation, _), is_over = collector.reset(seed=seed), False
        while not is_over:
            observation, _, *ends, _ = collector.step(act(observation))
            is_over = any(ends)
    with warnings.catch_warnings(action="ignore"):
        return collector.create_dataset(dataset_id)


def test_a_dataset_from_minaris_collector_is_cloned_and_mixed_into_batches(lab, datasets):
    random = np.random.default_rng(0)

    def act(observation):  # with some slips, so that it shows how to recover
        return int(observation @ [0.1, 0.5, 10, 2] + random.normal(0, 0.05) > 0)

    collect(gymnasium.make("CartPole-v1", max_episode_steps=200), act, "cart/rule-v0", 10)
    cloned = lab.json(
        *("pretrain", "--env=CartPole-v1", "--algo=ppo", "--demos=cart/rule-v0"),
        *("--updates=1000", "--run-dir=clone", "--json"),
    )
    assert (cloned["episodes"], cloned["steps"]) == (10, 2_000)
    assert lab.json("eval", "clone", "--episodes=3", "--json")["mean_return"] > 400
    lab.learn("CartPole-v1", 200, demos=datasets / "cart/rule-v0")
    assert lab.status().updates["critic"] == 100
    said = lab.call("pretrain", "--env=Pendulum-v1", "--demos=cart/rule-v0", code=2)
    assert "is not of this environment" in said


def test_a_recording_loads_in_minari_with_the_episodes_that_files_have(lab):
    (lab.folder / "rule.py").write_text("def act(o): return int(o[2] > 0)")
    record = ("record", "--env=CartPole-v1", "--scripted=rule.py:act", "--episodes=3")
    lab.call(*record, "--out=files")
    lab.call(*record, "--minari=cart/lean-v0")
    dataset = minari.load_dataset("cart/lean-v0")
    assert dataset.recover_environment().spec.id == "CartPole-v1"
    for episode, path in zip(dataset, sorted(lab.folder.glob("files/*.npz")), strict=True):
        with np.load(path) as file:
            assert (episode.observations == file["observation"]).all()
            assert (episode.actions == file["action"]).all()
            assert (episode.rewards == file["reward"]).all()
        assert episode.terminations.tolist() == [False] * (len(episode) - 1) + [True]
        assert not episode.truncations.any()
    assert "exists already" in lab.call(*record, "--minari=cart/lean-v0", code=2)
    assert "is a Minari dataset" in lab.call(*record, "--out=datasets/cart/lean-v0", code=2)
    assert "such as cartpole/expert-v0" in lab.call(*record, "--minari=../lean", code=2)
    assert "either --out DIR or --minari ID" in lab.call(*record, code=2)


def test_replay_that_has_wrapped_round_becomes_whole_episodes_in_order(lab):
    settings = {"actors.envs": 3, "replay.capacity": 200, "env.kwargs.length": 7}
    lab.learn("Counter", 402, settings | {"algo.updates_per_step": 0.05})
    lab.call("export", lab.run_dir, "--minari=counter-v0")
    dataset = minari.load_dataset("counter-v0")
    assert dataset.total_steps == len(rollcast.read_replay(lab.run_dir)["reward"])
    for episode in dataset:
        assert (np.diff(episode.observations, axis=0) == [0, 1]).all()
        assert episode.truncations.tolist() == [False] * (len(episode) - 1) + [True]


@pytest.mark.parametrize("env", [f"{ENVS}:EverySpace", f"{ENVS}:Images", "rollcast/Golf-v0"])
def test_any_spaces_survive_the_way_there_and_back(lab, env):
    lab.learn(env, 30, {"eval.interval": 0}, base={})
    lab.call("export", lab.run_dir, "--minari=rich-v0")
    dataset, replay = minari.load_dataset("rich-v0"), rollcast.read_replay(lab.run_dir)
    first = dataset[0]
    assert data_equivalence(at(first.observations, 0), at(replay["observation"], 0), exact=True)
    assert dataset.action_space.contains(at(first.actions, 0))
    pretrain = ("pretrain", f"--env={env}", "--demos=rich-v0", "--updates=1", "--json")
    assert lab.json(*pretrain)["steps"] == 30


def test_keys_that_are_numbers_are_written_as_text(lab):
    space = gymnasium.spaces.Dict({7: gymnasium.spaces.Box(-9, 9, (3,))})
    env = gymnasium.wrappers.TransformObservation(
        gymnasium.make("Pendulum-v1"), lambda observation: {7: observation}, space
    )
    rollcast.train(env=env, steps=20, run_dir=lab.run_dir, quiet=True)
    lab.call("export", lab.run_dir, "--minari=keyed-v0")
    [episode] = minari.load_dataset("keyed-v0")
    stored = rollcast.read_replay(lab.run_dir)["observation"][7]
    assert (episode.observations["7"][:-1] == stored).all()


def at(arrays, index):
    if isinstance(arrays, dict):
        return {key: at(own, index) for key, own in arrays.items()}
    return tuple(at(own, index) for own in arrays) if isinstance(arrays, tuple) else arrays[index]


@pytest.mark.parametrize("harm", ["no spaces", "cut short", "not there"])
def test_a_dataset_that_cannot_be_used_is_refused_with_the_cause(lab, datasets, harm):
    collect(gymnasium.make("CartPole-v1"), lambda _: 0, "cart-v0", 2)
    data = datasets / "cart-v0/data"
    if harm == "no spaces":  # Minari would then import and call whatever `env_spec` names
        metadata = json.loads((data / "metadata.json").read_text())
        del metadata["action_space"]
        (data / "metadata.json").write_text(json.dumps(metadata))
    elif harm == "cut short":
        (data / "main_data.hdf5").write_bytes((data / "main_data.hdf5").read_bytes()[:1000])
    name = "cart-v1" if harm == "not there" else "cart-v0"
    said = lab.call("pretrain", "--env=CartPole-v1", f"--demos={name}", code=2)
    expected = {
        "no spaces": "its spaces",
        "cut short": "Cannot read",
        "not there": "minari download",
    }
    assert expected[harm] in said
