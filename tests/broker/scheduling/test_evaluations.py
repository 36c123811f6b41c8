"""What the broker makes of an evaluator's scores."""

from types import SimpleNamespace

from rollcast.broker.scheduling.evaluations import Assignment, EvaluationSchedule
from rollcast.shared.protocol.wire import Scores


def test_an_evaluation_in_which_every_episode_crashed_is_recorded_and_not_asked_for_again():
    latest, artefacts = {}, {"default": SimpleNamespace(version=7)}
    schedule = EvaluationSchedule(100, latest)
    assert schedule.assign("evaluator", Assignment(100, artefacts), is_final=True)
    latest |= schedule.take_back("evaluator").summarise(Scores(episodes=[], crashes=5))
    assert (latest["default"].episodes, latest["default"].crashes) == (0, 5)
    assert not schedule.needs_evaluation(artefacts)
