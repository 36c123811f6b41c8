"""A run knows what it was trained on, and which of its policies to give away."""

import shutil

import pytest

import rollcast
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import SMALL, Lab, sets

ENV = """
import gymnasium, numpy
import tariff

class Meter(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, bonus=0):
        self.bonus = bonus

    def reset(self, seed=None, options=None):
        return numpy.zeros(1, "f"), {}

    def step(self, action):
        return numpy.zeros(1, "f"), tariff.PRICE + self.bonus, True, False, {}
"""
SETTINGS = sets(SMALL | {"eval.interval": 100, "eval.episodes": 1, "actors.count": 1})


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("original")) as lab:
        (project := lab.folder / "project").mkdir()
        (project / "meter.py").write_text(ENV)
        (project / "tariff.py").write_text("PRICE = 5\n")
        lab.run("train", "--env=project/meter.py:Meter", "--steps=200", "--run-dir=run", *SETTINGS)
        return project.rename(lab.folder / "moved").parent


@pytest.fixture
def moved(original, lab):
    """The run and its code, on a host that has them in another place."""
    shutil.copytree(original / "run", lab.run_dir)
    shutil.copytree(original / "moved", lab.folder, dirs_exist_ok=True)
    return lab


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def go_on(lab, *flags, code=0):
    return lab.call("train", "--run-dir=run", *flags, code=code)


@pytest.mark.xdist_group("changed")
class TestARunThatHasBegun:
    def test_no_change_mixes_silently(self, moved):
        before = contents(moved.run_dir)
        assert b"PRICE" not in b"".join(before.values())
        assert "in env.kwargs" in go_on(moved, "--set=env.kwargs.bonus=1", code=2)
        (moved.folder / "tariff.py").write_text("PRICE = 1\n")
        assert "meter.py is other code" in go_on(moved, "--steps=300", code=2)
        said = go_on(moved, "--env=meter.py:Meter", code=2)
        assert "a change in the module tariff" in said
        assert "--accept-env-change" in said
        assert contents(moved.run_dir) == before

    def test_after_an_accepted_change_the_best_policy_is_judged_afresh(self, moved):
        (moved.folder / "tariff.py").write_text("PRICE = 1\n")
        assert "afresh" in go_on(
            moved, "--env=meter.py:Meter", "--steps=300", "--accept-env-change"
        )
        assert moved.status().best_evaluation.mean_return == 1
        assert rollcast.read_replay(moved.run_dir)["reward"].tolist() == [5] * 200 + [1] * 100
        (moved.folder / "tariff.py").write_text("PRICE = 1  # from now on\n")
        assert "has finished at 300" in go_on(moved)

    def test_an_actor_with_other_code_is_refused(self, moved):
        flags = ("broker", "--run-dir=run", "--env=meter.py:Meter", "--steps=900")
        moved.start(*flags).says("Listening on")
        (moved.folder / "meter.py").write_text(ENV.replace("+ self", "- self"))
        assert "a change in the environment's code" in moved.member("actor").ends_with(2)
        assert moved.status().env_steps == 200

    def test_a_broker_that_accepts_a_change_takes_one(self, moved):
        (moved.folder / "tariff.py").write_text("PRICE = 1\n")
        flags = ("--run-dir=run", "--env=meter.py:Meter", "--steps=9000", "--accept-env-change")
        moved.start("broker", *flags).says("Listening on")
        moved.member("actor")
        assert moved.when(lambda status: status.env_steps > 200).best_evaluation is None
        (moved.folder / "tariff.py").write_text("PRICE = 5\n")
        assert "a change in the module tariff" in moved.member("actor").ends_with(2)

    def test_every_command_takes_the_best_policy_and_says_so(self, moved):
        best = RunDirectory(moved.run_dir).checkpoints.best().policies["default"]
        assert best.evaluation.weights_version == moved.status().weights_version  # all are equal
        said = f"the best policy, from step {best.evaluation.env_steps}"
        assert said in moved.call("eval", "run")
        assert said in moved.call("record", "run", "--out=demos", "--episodes=1")
        assert said in moved.call("export", "run", "--onnx=policy.onnx")
        flags = ("--env=meter.py:Meter", "--steps=1", "--run-dir=next")
        assert said in moved.run("train", "--init=run", *flags)
        assert rollcast.load_policy(moved.run_dir).checkpoint == "best"

        RunDirectory(moved.run_dir).checkpoints.best_path.unlink()
        assert moved.json("eval", "run", "--json")["checkpoint"] == "latest"
        assert rollcast.load_policy(moved.run_dir).checkpoint == "latest"
