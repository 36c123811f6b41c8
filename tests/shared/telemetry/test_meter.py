import numpy as np
import pytest

from rollcast.shared.telemetry import stopwatch
from rollcast.shared.telemetry.meter import Meter


def observed(name, *batches):
    meter = Meter()
    for values in batches:
        meter.observe(name, np.array(values), "default")
    return {each.label: each.value for each in meter.samples() if each.name == name}


def test_a_plain_metric_is_the_mean_of_the_latest_values():
    assert observed("q_mean", [9.0], [[1, 2], [3, 6]]) == {None: 3}


def test_a_label_takes_a_bounded_number_of_values_and_no_infinite_one():
    assert observed("twin_loss", [0.5, np.inf]) == {"0": 0.5}
    assert len(observed("action_mean", np.zeros(1_000))) == 16


def test_a_histogram_is_cumulative_over_buckets_and_over_time():
    counts = observed("action", [[-1, 0], [0.1, 1]], [0.9])
    assert [counts[edge] for edge in ("-0.8", "-0.2", "0.0", "0.2", "0.8", "1.0", "+Inf")] == [
        1,
        1,
        2,
        3,
        3,
        5,
        5,
    ]


@pytest.mark.parametrize("max_marks", [2, 100])
def test_a_stopwatch_gives_each_second_to_one_phase(monkeypatch, max_marks):
    monkeypatch.setattr(stopwatch, "_MAX_MARKS", max_marks)
    monkeypatch.setattr(stopwatch, "perf_counter", iter([0, 1, 3, 6, 10, 15, 21]).__next__)
    watch = stopwatch.Stopwatch()
    for phase in ("act", "record", "act", "record"):
        watch.enter(phase)
    assert watch.take() == stopwatch.Durations(
        ended={"wait_for_start": (1, 1, 1, 1), "act": (2, 6, 2, 4), "record": (1, 3, 3, 3)},
        phase="record",
        elapsed=5,
    )
    assert watch.take() == stopwatch.Durations(ended={}, phase="record", elapsed=11)
