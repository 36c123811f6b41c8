"""`train(env=...)` with an instance, a class, a function or an id of the caller's own."""

import sys
from dataclasses import dataclass
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec

import rollcast
from rollcast.launch.in_process import env_objects
from rollcast.shared.storage.run_directory import RunDirectory
from tests import envs, games
from tests.lab import ENVS, ROOT
from tests.rollcast.launch.in_process.runs import EVALUATED, OFF_POLICY, status, table, train

SCRIPT = f"""
import rollcast
from tests.envs import Counter

class Mine(Counter):
    pass

def main():
    rollcast.train(env=Mine, steps=60, run_dir="run", overrides={OFF_POLICY})

if __name__ == "__main__":
    main()
"""
CELL = """
class Mine(Counter):
    def step(self, action):  # {}
        return super().step(action * {})
"""


def of_cell(comment, factor):
    """A class with no file, as a notebook has."""
    names = {"Counter": envs.Counter, "__name__": "__main__"}
    exec(CELL.format(comment, factor), names)
    return names["Mine"]


def lengths(run_dir):
    return {(int(row["length"]), row["ending"]) for row in table(run_dir, "episodes.csv")}


@pytest.mark.parametrize(
    "make",
    [
        lambda: envs.Counter(length=7),
        lambda: lambda: envs.Counter(length=7),
        lambda: partial(envs.Counter, length=7),
        lambda: (lambda env: lambda: env)(envs.Counter(length=7)),
        lambda: gymnasium.vector.SyncVectorEnv([partial(envs.Counter, length=7)] * 2),
    ],
    ids=["instance", "lambda", "partial", "one instance each time", "vector"],
)
def test_what_cannot_be_imported_trains_in_process_with_whole_episodes(tmp_path, capsys, make):
    train(tmp_path, make(), 140, EVALUATED, in_process=None, quiet=False)
    assert "so the run stays in this process" in capsys.readouterr().out
    assert lengths(tmp_path) == {(7, "truncated")}
    assert [row["mean_return"] for row in table(tmp_path, "evaluations.csv")][:3] == ["7.0"] * 3
    replay = rollcast.read_replay(tmp_path)
    assert (replay["next_observation"] - replay["observation"]).tolist() == [[0, 1]] * 140


def test_a_pettingzoo_instance_trains_each_of_its_policies(tmp_path):
    train(tmp_path, games.Duel(), 60, EVALUATED, in_process=None)
    assert all(own.evaluation for own in status(tmp_path).policies.values())
    assert list(status(tmp_path).policies) == ["left", "right"]


def test_a_real_time_environment_is_evaluated_between_its_episodes(tmp_path):
    train(tmp_path, envs.Counter, 100, EVALUATED | {"env.realtime": True})
    assert lengths(tmp_path) == {(5, "truncated")}
    assert status(tmp_path).evaluation.env_steps == 100


def test_an_importable_class_or_function_becomes_its_path():
    found = [env_objects.of(each) for each in (envs.Counter, envs.counters)]
    assert [each.id for each in found] == ["tests.envs:Counter", "tests.envs:counters"]
    assert all(each.is_importable for each in found)


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "OnlyHere-v0"])
def test_an_id_that_the_caller_has_registered_is_the_one_that_trains(tmp_path, monkeypatch, env_id):
    assert env_objects.of("Pendulum-v1") is env_objects.of("rollcast/PointMass-v0") is None
    monkeypatch.setitem(gymnasium.registry, env_id, EnvSpec(env_id, envs.Counter))
    config = {"env.id": env_id, "steps": 20, **OFF_POLICY}
    assert lengths(rollcast.train(config, run_dir=tmp_path, quiet=True)) == {(5, "truncated")}


def test_objects_have_one_id_if_and_only_if_they_are_alike():
    def closure(length):
        return lambda: envs.Counter(length)

    makers = [
        *(partial(envs.Counter, length) for length in (3, 4)),
        *(partial(closure, length) for length in (3, 4)),
        *(partial(partial, envs.Counter, length=length) for length in (3, 4)),
        *(partial(gymnasium.make, "Pendulum-v1", g=g) for g in (3, 4)),
        *(partial(of_cell, "", factor) for factor in (1, -1)),
    ]
    ids = [env_objects.of(make()).id for make in makers]
    assert len(set(ids)) == len(makers)
    assert [env_objects.of(make()).id for make in makers] == ids
    assert env_objects.of(of_cell("a comment", -1)).id == ids[-1]


def test_an_instance_continues_its_own_run_and_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = envs.Counter(length=3)
    run = train(None, env, 10)
    assert train(None, env, 20) == train(None, envs.Counter(length=3), 30) == run
    assert status(run).env_steps == 30
    assert train(None, envs.Counter(length=4), 10) != run
    with pytest.raises(rollcast.UserError, match="change in the environment's code or arguments"):
        train(run, envs.Counter(length=4), 40)


def test_eval_says_how_to_give_it_the_environment(lab):
    train(lab.run_dir, envs.Counter(), 60)
    assert "--env file.py:Class" in lab.call("eval", "run", code=2)
    assert "Return 5 ± 0" in lab.call("eval", "run", f"--env={ENVS}:Counter", "--episodes=2")


def test_a_scripts_class_is_found_by_its_path_if_it_has_a_main_guard(lab):
    (lab.folder / "script.py").write_text(SCRIPT)
    variables = {"PYTHONPATH": str(ROOT)}
    output = lab.spawn(sys.executable, "script.py", variables=variables).ends_with(0)
    assert "Other processes cannot import Mine" in output
    assert RunDirectory(lab.run_dir).config().env.id == f"{lab.folder}/script.py:Mine"
    assert "Return 5 ± 0" in lab.call("eval", "run", "--episodes=2")


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (envs.Counter(), {"in_process": False}, "in_process cannot be False"),
        (envs.Counter(), {"in_process": None, "on": "ray"}, "cannot import Counter.* --on ray"),
        (envs.Counter(), {"settings": {"env.kwargs.length": 3}}, "already made"),
        (envs.Counter(), {"settings": {"env.id": "CartPole-v1"}}, "given twice"),
        (lambda env=envs.Counter(): env, {"settings": {"actors.envs": 2}}, "a new one each time"),  # noqa: B008
        (lambda: None, {}, "not an environment"),
        (3, {}, "env cannot be 3"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_is_written(tmp_path, env, options, message):
    with pytest.raises(rollcast.UserError, match=message):
        train(tmp_path / "run", env, **options)
    assert not (tmp_path / "run").exists()


@dataclass(slots=True)
class Goal:
    place: float


class Table:
    def __init__(self, price):
        self._price = price

    def __array__(self, *_, **__):
        return np.array([["price", self._price]], object)


class Holds(envs.Counter):
    def __init__(self, data):
        super().__init__()
        self.data = data


@pytest.mark.parametrize(
    "holding",
    [Table, torch.tensor, lambda value: [Goal(value)], lambda value: {"all": [Holds(Goal(value))]}],
)
def test_objects_that_hold_other_data_have_other_ids(holding):
    one, same, other = (env_objects.of(Holds(holding(value))).id for value in (1.0, 1.0, 5.0))
    assert one == same != other


def test_the_callers_own_id_may_be_given_in_overrides(tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", EnvSpec("Mine-v0", envs.Counter))
    assert status(train(tmp_path, None, 50, {"env.id": "Mine-v0"})).env_steps == 50
