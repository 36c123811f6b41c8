from collections import Counter

import numpy as np

from rollcast.broker.storage.tables import read_rows
from rollcast.broker.storage.thinned_table import ThinnedTable

LIMIT = 20_000


def readings(seconds):
    when = {"time": "2025-01-01T00:00:00+00:00", "seconds": seconds, "env_steps": seconds}
    return [when | {"metric": name, "value": -seconds} for name in ("a", "b", "c")]


def test_a_long_run_stays_under_the_limit_with_whole_readings_from_all_of_its_time(tmp_path):
    path = tmp_path / "metrics.csv"
    table = ThinnedTable(path, max_bytes=LIMIT)
    for seconds in range(10, 200_001, 10):
        table.append(readings(seconds))
        assert path.stat().st_size <= LIMIT
    rows = list(read_rows(path))
    counts = Counter(int(row["seconds"]) for row in rows)
    assert set(counts.values()) == {3}
    assert all(row["value"] == f"-{row['seconds']}" for row in rows)
    assert max(counts) == 200_000
    assert np.diff([0, *counts]).max() < 200_000 / 20
    assert list(tmp_path.iterdir()) == [path]


def test_each_learner_keeps_its_rows_though_another_always_reports_later(tmp_path):
    path = tmp_path / "updates.csv"
    table = ThinnedTable(path, series=("learner",), max_bytes=LIMIT)
    for seconds in range(4_000):
        learner = ("critic", "policy")[seconds % 2]
        table.append([{"seconds": seconds, "env_steps": 0, "learner": learner, learner: 1}])
    early = Counter(row["learner"] for row in read_rows(path) if int(row["seconds"]) < 2_000)
    assert early["critic"] > 25
    assert abs(early["critic"] - early["policy"]) < 0.1 * early["critic"]


def test_a_table_that_is_already_too_large_is_kept_whole_beside_the_thinned_one(tmp_path):
    path = tmp_path / "metrics.csv"
    ThinnedTable(path).append([row for seconds in range(2_000) for row in readings(seconds)])
    whole = path.read_bytes()
    ThinnedTable(path, max_bytes=LIMIT)
    assert path.with_name("metrics.csv.set-aside-1").read_bytes() == whole
    assert LIMIT / 5 < path.stat().st_size < LIMIT
