"""From members' phase durations to a profile and a bottleneck."""

import pytest

from rollcast.broker.monitoring.bottleneck import bottleneck
from rollcast.broker.monitoring.phase_timings import PhaseTimings
from rollcast.shared.telemetry.stopwatch import Durations


def report(sheet, phase="act", elapsed=0, **ended):
    sheet.add(Durations(ended=ended, phase=phase, elapsed=elapsed))


def rows(sheet):
    return {row.phase: row for row in sheet.profile("actor-0", "actor")}


def test_a_profile_has_the_extremes_the_mean_and_a_moving_average():
    sheet = PhaseTimings()
    report(sheet, act=(3, 3, 0.5, 2), invented=(1, 9, 9, 9), record=(0, 0, 0, 0))
    report(sheet, act=(1, 5, 5, 5), wait_for_credit=(1, 2, 2, 2))
    assert set(rows(sheet)) == {"act", "wait_for_credit"}
    act = rows(sheet)["act"]
    assert (act.calls, act.min_seconds, act.mean_seconds, act.max_seconds) == (4, 0.5, 2, 5)
    assert (act.moving_average_seconds, act.share) == (0.75 * 1 + 0.25 * 5, 0.8)


def test_a_long_wait_counts_while_it_lasts_and_only_once():
    sheet = PhaseTimings()
    report(sheet, "wait_for_credit", 1)
    assert sheet.busy is None
    report(sheet, "wait_for_credit", 3)
    assert (sheet.waiting_seconds, sheet.busy) == (3, 0)
    report(sheet, "act", 1, wait_for_credit=(1, 4, 4, 4))
    assert (sheet.waiting_seconds, sheet.busy) == (4, 0.25)


def test_a_reset_forgets_what_was_still_on_its_way_and_leaves_the_counters():
    sheet = PhaseTimings()
    report(sheet, act=(1, 9, 9, 9))
    sheet.reset()
    report(sheet, act=(1, 7, 7, 7))
    assert not rows(sheet)
    report(sheet, act=(1, 1, 1, 1), record=(1, 3, 3, 3))
    assert (rows(sheet)["act"].max_seconds, rows(sheet)["act"].share) == (1, 0.25)
    assert (sheet.calls["act"], sheet.seconds["act"]) == (3, 17)


@pytest.mark.parametrize(
    ("starved", "busy", "expected"),
    [
        (0.9, {"critic": 0.3, "policy": 0.3, "broker": 0.1}, "actor"),
        (0.9, {"critic": 0.3, "policy": 0.3, "broker": 0.95}, "broker"),
        (0.1, {"critic": 0.95, "policy": 0.7, "broker": 0.1}, "critic"),
        (0.1, {"actor": 1.0, "both": 0.95, "broker": 0.1}, "both"),  # real time
        (0.1, {"critic": 0.4, "policy": 0.4, "broker": 0.9}, "broker"),
        (0.1, {"critic": 0.2, "policy": 0.2, "broker": 0.1}, "network"),
        (0.1, {"critic": None, "policy": None, "broker": 0.1}, None),
    ],
)
def test_the_bottleneck(starved, busy, expected):
    assert bottleneck(starved, busy) == expected
