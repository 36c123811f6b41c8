import time

import pytest

from rollcast.broker.storage.tables import CsvTable
from rollcast.dashboard.history import Curve, HistoryReader
from rollcast.shared.config.schema import Config
from rollcast.shared.protocol.events import Event
from rollcast.shared.storage.run_directory import Identity, RunDirectory


@pytest.fixture
def directory(tmp_path):
    directory = RunDirectory(tmp_path)
    directory.commit(Config(), Identity(run_id="first"))
    return directory


def episode(steps, score, **more):
    when = {"time": "2026-01-01T00:00:00+00:00", "env_steps": steps}
    return when | {"policy": "default", "return": score, "ending": "terminated"} | more


def test_a_curve_of_any_length_has_few_points_and_keeps_its_best():
    curve = Curve(records=2)
    for steps in range(10_000):
        curve.add(steps, 7_777 if steps == 5_000 else steps % 2, str(steps))
    series = curve.series("return", "return", "default")
    assert 120 <= len(series.steps) <= 240
    assert (series.steps[-1], series.best[0], series.best[-1]) == (9_999, 1, 7_777)
    assert series.mean[:3] == pytest.approx([0.5] * 3)
    assert list(curve.records) == [("1", 1), ("5000", 7_777)]


def test_it_follows_a_table_through_a_torn_row_and_a_new_column(directory):
    history_reader = HistoryReader(directory)
    assert not history_reader.read().series
    table = CsvTable(directory.episodes, ())
    table.append([episode(1, 5), episode(2, 99, ending="interrupted")])
    with directory.episodes.open("a") as file:
        file.write("2026-01-01T00:00:00+00:00,3,default,1")
    assert [each.mean for each in history_reader.read().series] == [[5]]
    with directory.episodes.open("a") as file:
        file.write("2,truncated\n")
    assert [each.mean for each in history_reader.read().series] == [[5, 12]]
    table.append([episode(4, 6, **{"info.distance": 40})])
    assert {s.name: s.mean for s in history_reader.read().series} == {
        "return": [5, 12, 6],
        "distance": [40],
    }


def test_events_of_one_second_are_in_order_whatever_the_time_zone(directory, monkeypatch):
    CsvTable(directory.episodes, ()).append([episode(n, n) for n in (1, 2, 3)])
    midnight = 1_767_225_600
    for kind in ("paused", "resumed"):
        directory.events.append(Event(time=midnight + 0.5, kind=kind, source="broker", text=kind))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    try:
        events = HistoryReader(directory).read().events
    finally:
        monkeypatch.undo()
        time.tzset()
    assert [(each.time - midnight, each.text[-7:]) for each in events] == [
        (0.5, "resumed"),
        (0.5, "paused"),
        (0, " far: 3"),
        (0, " far: 2"),
    ]


def test_a_run_that_takes_anothers_very_files_has_curves_of_its_own(directory):
    reader = HistoryReader(directory)
    CsvTable(directory.episodes, ()).append([episode(1, 5)])
    assert reader.read().series[0].mean == [5]
    directory.commit(Config(), Identity(run_id="second"))
    directory.episodes.write_text(directory.episodes.read_text().replace(",5,", ",7,"))
    assert (reader.read().run_id, reader.read().series[0].mean) == ("second", [7])
