import shutil

import pytest

from rollcast.broker.control_order import require_playable, require_trainable
from rollcast.shared.config import layers
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory
from tests.devices import hillclimb
from tests.lab import ROOT

ANDROID = {"env.id": "android", "android.profile": "own", "android.virtual": 1}
SWAP = ('gas = ["gas"]\nbrake = ["brake"]', 'brake = ["brake"]\ngas = ["gas"]')


@pytest.fixture
def run(tmp_path):
    """One that has begun, and has a copy of its profile."""
    run = RunDirectory(shutil.copytree(ROOT / "tests/fixtures/run-format-1", tmp_path / "run"))
    (run.path / "config.json").write_text(layers.resolve(ANDROID).model_dump_json())
    hillclimb(run.game)
    return run


def test_swapped_actions_are_refused_wherever_the_runs_policy_would_meet_them(tmp_path, run):
    config = layers.resolve(ANDROID)
    tuning = layers.resolve(ANDROID, {"init.policy": str(run.path)})
    for check in (
        lambda game: require_trainable(run, config, game),
        lambda game: require_trainable(RunDirectory(tmp_path / "new"), tuning, game),
        lambda game: require_playable(run, config, game),
    ):
        check(hillclimb(tmp_path / "own"))
        with pytest.raises(UserError, match=r"the profile's actions .*gas.*brake"):
            check(hillclimb(tmp_path / "own", SWAP))


def test_the_commands_refuse_them(lab, run):
    hillclimb(lab.folder / "profiles/own", SWAP)
    for command in (
        ["eval", run.path],
        ["record", run.path, "--out=demos"],
    ):
        assert "the profile's actions" in lab.call(*command, code=2)
    assert "the profile's actions" in lab.run("train", f"--init={run.path}", code=2)
