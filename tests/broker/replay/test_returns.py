import numpy as np
import pytest
from gymnasium.spaces import Box

from rollcast.broker.replay.returns import ReturnTracker, size_of
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.data.statistics import Measurements


def measured(*chunks):
    """Each row is its stream, step, reward and end."""
    tracker, found = ReturnTracker(0.5), Measurements()
    for chunk in chunks:
        rows = np.zeros(len(chunk), row_dtype(describe(Box(0, 1), Box(0, 1))))
        rows["stream"], rows["step"], rows["reward"], rows["end"] = zip(*chunk, strict=True)
        tracker.measure(rows, found)
    return found.returns


def test_returns_follow_each_stream_across_chunks():
    returns = measured(
        [(1, 0, 0, 0), (2, 0, 0, 0), (1, 1, 4, 0), (2, 1, -2, 0)],
        [(2, 2, -2, End.TERMINATED), (1, 2, 4, End.TERMINATED)],
    )
    assert returns.largest == 6
    assert size_of(returns) == pytest.approx(np.std([4, -2, -3, 6]))


def test_there_is_room_for_the_value_beyond_a_time_limit():
    assert size_of(measured([(1, 1, 10, End.TERMINATED)])) == 10 / 5
    assert size_of(measured([(1, 1, 10, End.TRUNCATED)])) == 20 / 5
    assert size_of(measured([(1, 0, 0, 0)])) == 0
