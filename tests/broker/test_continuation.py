import numpy as np
import pytest

from rollcast.broker.continuation import continuation
from rollcast.broker.run import Run
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.rows import End
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.status import Evaluation
from rollcast.shared.storage.ledger import Appended
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select
from tests.samples import ARCHITECTURE, SPEC, chunk, stream

PPO = {"algo.name": "ppo", "algo.rollout_steps": 100, "algo.batch_size": 10, "steps": 1000}


def opened(folder, changes, **options):
    directory = RunDirectory(folder)
    run = Run(directory, directory.config_under(changes), 0, changes, **options)
    run.declare(SPEC)
    return run


def step(run, steps):
    rows = stream(run.ledger.env_steps, range(steps + 1), End.TRUNCATED, version=0)
    run.write_ahead_log.record(Appended.of(str(run.ledger.env_steps), chunk(1, rows), 0, []))
    run.feeds["default"].source.on_insert()


def judge(run, version, mean, is_relative=False, **counts):
    artefact = Artefact(version=version, architecture=ARCHITECTURE, tensors={"w": np.zeros(1)})
    score = {"env_steps": version, "weights_version": version, "episodes": 10} | counts
    evaluation = Evaluation(mean_return=mean, std_return=0, **score)
    run.checkpointer.update_best("default", artefact, evaluation, is_relative)
    return select(run.directory).artefacts["default"].version


@pytest.mark.parametrize(("done", "left"), [(600, 0.4), (1000, 0.1)])
def test_a_raised_budget_takes_schedules_on_from_where_they_are(tmp_path, done, left):
    step(first := opened(tmp_path, PPO), done)
    continued = continuation(first.directory, first.directory.config_under({"steps": 3000}), SPEC)
    assert f"goes on from where it was, {left:.1%}" in continued.notes[0]
    for changes in ({"steps": 3000}, {}):  # and again, after a restart
        run = opened(tmp_path, changes)
        remaining = [1 - run.schedule.progress(at) for at in (done, (done + 3000) // 2, 3000)]
        assert remaining == pytest.approx([left, left / 2, 0])
    assert run.league.stage_weights().progress == pytest.approx(1 - left)
    assert run.feeds["default"].source.draw(1, 1).progress == pytest.approx(1 - left)


def test_the_best_policy_is_the_newest_of_the_highest_scores_that_tell_anything(tmp_path):
    run = opened(tmp_path, PPO)
    assert [judge(run, *each) for each in [(1, 5), (3, 5), (2, 5), (4, 4)]] == [1, 3, 3, 3]
    assert judge(run, 5, 9, episodes=2, crashes=8) == judge(run, 6, 0, episodes=0, crashes=5) == 3
    assert judge(run, 7, -1, is_relative=True) == 7


def test_another_way_of_evaluating_has_the_best_policy_judged_afresh(tmp_path):
    step(run := opened(tmp_path, PPO), 100)
    judge(run, 1, 5)
    assert opened(tmp_path, {"eval.episodes": 3}).checkpointer.best.policies
    assert not opened(tmp_path, {"eval.max_episode_steps": 3}).checkpointer.best.policies


@pytest.mark.parametrize(
    "changes",
    [
        {"env.kwargs.g": 3},
        {"env.id": "Other-v0"},
        {"curriculum.stages": [{"name": "a", "kwargs": {"g": 3}}]},
    ],
)
def test_a_run_with_no_fingerprint_gains_one_from_its_config(tmp_path, changes):
    step(run := opened(tmp_path, PPO), 100)
    run.directory.commit(run.config, run.identity.model_copy(update={"fingerprint": {}}))
    with pytest.raises(UserError, match="--accept-env-change"):
        opened(tmp_path, changes)
    opened(tmp_path, {}).declare(SPEC, {"the module rules": "1"})
    with pytest.raises(UserError, match="the module rules"):
        opened(tmp_path, {}).declare(SPEC, {"the module rules": "2"})
    assert opened(tmp_path, changes, accepts_change=True).identity.revision == 1
