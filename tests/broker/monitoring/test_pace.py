import pytest

from rollcast.broker.monitoring.trend import Pace


def test_neither_a_warm_up_nor_a_pause_changes_the_time_left():
    pace = Pace()
    for second in range(3):
        pace.mark(second, 5_000 * second, 0, is_starved=True)
    assert pace.seconds_for(1_000) is None
    for second in range(1, 21):
        pace.mark(2 + second, 10_000 + 10 * second, 5 * second, is_starved=False)
    assert pace.seconds_for(1_000) == pytest.approx(100)

    pace.stand_still()
    for second in range(2):
        pace.mark(600 + second, 10_250 + 10 * second, 120 + 5 * second, is_starved=False)
        assert pace.per_second() == pytest.approx((10, 5))
        assert pace.seconds_for(1_000) == pytest.approx(100)
